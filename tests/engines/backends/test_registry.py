"""A back end that is added to the registry, and what the registry costs a command that runs no network."""

import subprocess
import sys

import pytest

from lookonce import Detector
from lookonce.cli import diagnosis
from lookonce_engines.backends import registry
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.openvino.backend import OpenVinoBackend
from lookonce_engines.backends.plugin import BackendPlugin
from lookonce_engines.models.model import open_model


class NewBackend(OpenVinoBackend):
    name = "new"


class NewPlugin(BackendPlugin):
    name = "new"
    title = "New Runtime"
    automatic_devices = ("cpu",)

    def open(self, model, preferences):
        return NewBackend(model, preferences)

    def suits(self, model, preferences):
        return preferences.precision == "fp32"

    def device_to_check(self, model, preferences):
        return "cpu"

    def versions(self):
        return {self.title: "1.2"}

    def advice(self):
        return ["Upgrade New Runtime."]


@pytest.fixture
def new_plugin(monkeypatch):
    monkeypatch.setattr(registry, "PLUGINS", [NewPlugin(), *registry.PLUGINS])


def test_auto_takes_a_new_back_end_where_it_suits(new_plugin, spotter):
    assert Detector(**spotter, device="cpu").backend == "new"
    assert registry.open_backend(open_model(spotter["model"]), Preferences(device="cpu")).name == "openvino"


def test_doctor_lists_advises_on_and_checks_a_new_back_end(new_plugin, spotter):
    assert diagnosis.facts()["New Runtime"] == "1.2"
    assert "Upgrade New Runtime." in diagnosis.advice()
    first = next(diagnosis.trials(open_model(spotter["model"]), Preferences(precision="fp32")))
    assert (first.backend, first.problem) == ("new", None)


def test_listing_the_back_ends_imports_no_runtime():
    script = "import sys, lookonce_engines.backends.registry; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"torch", "onnx", "openvino", "cv2", "lookonce_engines.models.model"}.isdisjoint(imported)
