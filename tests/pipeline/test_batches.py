"""`Classifier`, and lists of pictures for it and for `Detector`."""

import json

import cv2
import numpy as np
import pytest

from lookonce import Classifier, Detector, InputError, LookonceError
from lookonce_engines.models.zoo.timm import imagenet_names
from support.command import lookonce_here
from support.videos import scene


@pytest.fixture(scope="module")
def classifier_folder(data):
    return data / "golden/classifier"


def test_a_list_gives_what_a_loop_gives(spotter, tmp_path):
    cv2.imwrite(tmp_path / "scene.png", scene())
    pictures = [scene()[:, :160], tmp_path / "scene.png", np.zeros((1, 1), np.uint8), scene()[::2, 160:]] * 3
    with Detector(**spotter) as detector:
        together = detector(pictures)
        assert [found.boxes.tolist() for found in together] == [detector(each).boxes.tolist() for each in pictures]
        assert [set(found.labels) for found in together[:4]] == [{"red"}, {"red", "green"}, set(), {"green"}]
        assert (detector([]), len(detector([scene()])), len(detector(np.array([scene()] * 2)))) == ([], 1, 2)
        assert [len(found) for found in detector(tmp_path.glob("*.png"))] == [len(together[1])]
        with pytest.raises(InputError, match=r"Picture 2 must be uint8 with shape .* not uint8 \(0, 320, 3\)"):
            detector([scene(), scene(), scene()[:0]])
    with pytest.raises(LookonceError, match="Detector has been closed"):
        detector(pictures)


def test_a_classifier_answers_as_the_command_does(classifier_folder, spotter):
    keywords = {"model": classifier_folder / "model.weights", "precision": "fp32", "top": 3}
    picture = classifier_folder / "input.png"
    expected = json.loads(lookonce_here("classify", picture, **keywords, json=True).stdout)["top"]
    with Classifier(**keywords) as classifier:
        answers = classifier([picture, np.zeros((1, 1, 3), np.uint8), scene()[:, :1], cv2.imread(picture)])
        assert classifier([]) == [] and len(answers) == 4
        for answer in (answers[0], answers[3], classifier(picture)):
            assert [entry.label for entry in answer.top] == [entry["label"] for entry in expected]
            assert (answer.label, answer.score) == (expected[0]["label"], pytest.approx(expected[0]["score"], abs=1e-5))
    with pytest.raises(InputError, match=r"is a detector\. Use `Detector`"):
        Classifier(**spotter)
    with pytest.raises(InputError, match=r"finds no boxes\. Use `Classifier`"):
        Detector(keywords["model"])


def test_imagenets_names_are_fetched_once_and_are_not_needed(empty_cache, tmp_path, monkeypatch, caplog):
    config = tmp_path / "config.json"
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: config.resolve(strict=True))
    assert imagenet_names() is None and "keep their numbers" in caplog.text
    config.write_text(json.dumps({"id2label": {"1": "goldfish", "0": "tench, Tinca tinca"}}))
    first = imagenet_names()
    config.unlink()
    assert first.read_text().splitlines() == ["tench", "goldfish"] and imagenet_names() == first
