"""Mistakes in zones, lines and outputs, and the names that users give them."""

from pathlib import Path
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce import InputError
from lookonce.settings.names import for_a_file, for_a_topic
from lookonce.settings.schema import RunSettings

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("zones:\n- name: a\n  points: [[0, 0], [640, 0], [0, 9]]", "line 3: `points` of zone 1 should lie between 0"),
        ("zones:\n- name: a\n  points: [0, 0, 1, 1]", "line 3: `points` of zone 1 should be a list of .x, y. pairs"),
        ("zones:\n- name: a\n  points: [[0, 0], [.5, .5], [1, 1]]", "enclose something"),
        ("zones:\n- points: [[0, 0], [1, 0], [1, 1]]", "line 2: `name` of zone 1 is needed"),
        ("zones:\n  gate: {points: []}", "line 1: `zones` should be a list"),
        ("lines:\n- &a {name: a, points: [[0, 0], [1, 1]]}\n- *a", "two that are named 'a'"),
        ("lines: [{name: a, points: [[0, 0], [1, 1]], directions: [up]}]", "`directions` of line 1 is too short"),
        (
            "sources:\n- url: rtsp://a/b\n  zones:\n  - {name: a, points: [[0, 0], [1, 0], [1, 1]], dwel: 2}",
            "line 4: `dwel` of zone 1 of source 1 is not a setting. Did you mean 'dwell'",
        ),
        ("web: 0.0.0.0:8080", "needs a --web-token"),
        ("web: 80\nweb_token: hunter2", r"`web_token` should be 16 or more [^;]*$"),
        ("mqtt: mqt://me:hunter2@broker", r"`mqtt` should be an address that begins with mqtt:// or mqtts://.$"),
    ],
    ids=range(11),
)
def test_mistakes_are_explained(tmp_path, text, message):
    (tmp_path / "run.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        RunSettings.combine({}, tmp_path / "run.yaml")


@given(st.text(min_size=1, max_size=50) | st.text("./%2F+#", min_size=1))
def test_any_name_is_one_word_in_a_path_or_a_topic_and_can_be_read_back(name):
    file = for_a_file(name)
    topic = for_a_topic(name)
    assert unquote(file) == unquote(topic) == name
    assert Path("clips", file).name == file
    assert not file.startswith(".")
    assert not set(topic) & set("/+#\0")
