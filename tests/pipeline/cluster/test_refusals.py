import pytest

from support.command import lookonce_here


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("node --listen 127.0.0.1:6379", "Set RAY_AUTH_TOKEN"),
        ("cluster 0", "is a webcam"),
        ("cluster rtsp://127.0.0.1:9/ --classes dragon", "no class 'dragon'"),
        ("cluster rtsp://127.0.0.1:9/ --jsonl -", "--jsonl is not for a cluster's cameras"),
        ("cluster rtsp://127.0.0.1:9/ --address 127.0.0.1:9", "No Ray answers"),
        ("cluster .", "give a folder to --jsonl"),
        ("cluster . --jsonl logs --alert-log alerts.jsonl", "--alert-log is not for a cluster's videos"),
    ],
)
def test_what_cannot_work_is_refused(words, message, monkeypatch, tmp_path):
    monkeypatch.delenv("RAY_AUTH_TOKEN", raising=False)
    assert message in lookonce_here(*words.split(), status=2, cwd=tmp_path).stderr
