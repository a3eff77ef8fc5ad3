"""Carries out one `lookonce learn`, from checking its settings to leaving the better model as best.onnx."""

import importlib.util
import logging
import time
from contextlib import ExitStack

from lookonce.learning.folder import LearningFolder, Outcome
from lookonce.learning.gathering import Gathering
from lookonce.learning.time_limit import TimeLimit
from lookonce.runtime.models import make_detector
from lookonce.settings.learning import LearnSettings
from lookonce.settings.overwriting import check_outputs
from lookonce.settings.schema import DetectorSettings
from lookonce_engines import cache
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.portable import write_onnx
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import sha256
from lookonce_engines.core.installing import INSTALL_TORCH
from lookonce_engines.datasets.checks.inspection import ProgressCallback
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.models.model import Model, open_model
from lookonce_engines.teaching.comparison import HeldOutTrial
from lookonce_engines.teaching.frame_sets import corrections_in, read_frame_sets
from lookonce_engines.teaching.glimpses import UNSURE_SCORE
from lookonce_engines.teaching.labelling import count_sure

log = logging.getLogger(__name__)

# After training the model is exported, built and compared, which takes about so long with two free cores.
_FINISHING_SECONDS = 25
_TRAINING_SHARE = 0.8  # of the time that is left before that; the rest is a margin for a slower machine


def learn(settings: LearnSettings, report: ProgressCallback) -> Outcome | None:
    """Teach the model from the footage, and return how that went, or None with --labels-only.

    A run that was interrupted goes on from where it stopped.
    """
    limit = TimeLimit(settings.minutes, reserve=0 if settings.labels_only else _FINISHING_SECONDS)
    start = _starting_model(settings)
    folder = LearningFolder(settings.out)
    if not (settings.sources or folder.data_sets()):
        raise InputError("There is nothing to learn from. Name a video, a folder of recordings or a camera.")
    may_replace = settings.overwrite or folder.journal_file.is_file()
    check_outputs([folder.onnx, folder.changes, folder.journal_file], [*start.files, settings.teacher], may_replace)
    with folder.reserved(), ExitStack() as engines:
        limit.expect(0)
        detector = _detector(settings, start, engines)
        Gathering(settings, folder, detector, limit, report).run()
        if settings.labels_only:
            return None
        training, held_out = read_frame_sets(folder.data_sets(), start.info.names, report)
        _check_objects(training, held_out, folder)
        fingerprint = _fingerprint(settings, start, training, held_out)
        earlier = folder.journal.outcome
        if earlier and earlier.fingerprint == fingerprint and folder.onnx.is_file():
            log.info("The footage, the labels and the settings are those of the last run, so its result stands.")
            return earlier

        from lookonce_engines.training.adapting.run import Adaptation, adapt  # PyTorch takes seconds to load

        trial = HeldOutTrial(detector, held_out)
        limit.expect(0)
        job = Adaptation(
            start=start,
            training=training,
            corrections=corrections_in(training),
            held_out=held_out,
            size=settings.size,
            steps=settings.steps,
            deadline=time.monotonic() + limit.share(_TRAINING_SHARE),
            device=settings.device,
            checkpoint=folder.checkpoint(fingerprint),
            scratch=folder.scratch,
        )
        adapted = adapt(job, trial.f1_before, report)
        report("comparing the two models", 0)
        draft = folder.scratch / folder.onnx.name
        write_onnx(adapted, draft, Preferences())
        comparison = trial.compare(_detector(settings, open_model(draft), engines), folder.changes)
        if not comparison.is_gain:
            write_onnx(start, draft, Preferences())
        folder.journal.outcome = None
        folder.save_journal()  # so that no later run takes an earlier outcome for that of the new file
        draft.replace(folder.onnx)
        folder.journal.outcome = outcome = Outcome(
            fingerprint=fingerprint,
            comparison=comparison,
            is_learned=comparison.is_gain,
            training_pictures=len(training.samples),
            held_out_pictures=len(held_out.samples),
        )
        folder.save_journal()
        folder.forget_checkpoints()
        return outcome


def _starting_model(settings: LearnSettings) -> Model:
    """Open the model to start from, and refuse one that cannot be adapted before any time is spent."""
    model = open_model(settings.model, settings.cfg, settings.names)
    model.with_input(settings.size, None)
    if settings.labels_only:
        return model
    if importlib.util.find_spec("torch") is None:
        raise InputError(f"Learning needs PyTorch. {INSTALL_TORCH}.")
    if model.graph is None or model.is_untrained:
        raise InputError(
            f"{model.path} cannot be trained further. Start from builtin, a YOLO of the zoo, or a .weights file. "
            "To improve a learned model, run `learn` again with the same --out."
        )
    if model.info.fixed_size or model.info.tree:
        raise InputError(f"{model.path} has a fixed input size or a tree of classes, which `learn` cannot adapt.")
    return model


def _detector(settings: LearnSettings, model: Model, engines: ExitStack) -> PictureDetector:
    """Return the model as `run` would use it by default. Its engines also return the boxes that it is unsure of."""
    defaults = DetectorSettings(backend=settings.backend, device=settings.device, precision=settings.precision)
    detector = make_detector(defaults, False, model, lowest_conf=UNSURE_SCORE * model.info.conf)
    engines.enter_context(detector.engines)
    return detector


def _check_objects(training: Dataset, held_out: Dataset, folder: LearningFolder) -> None:
    for data, part in ((training, "earlier"), (held_out, "later")):
        if not count_sure(sample.truths for sample in data.samples):
            raise InputError(
                f"There is too little footage: the {part} frames in {folder.path} show no object. The model learns "
                "from the earlier ones and is judged on the later, so both need some. Run this again with more."
            )


def _fingerprint(settings: LearnSettings, start: Model, *parts: Dataset) -> str:
    """Return a digest of all that decides the result, and of nothing that changes when the folder is moved."""
    labels = [[(sha256(sample.picture), sample.truths) for sample in data.samples] for data in parts]
    return cache.digest(start.digest, start.info.to_json(), labels, settings.size, settings.steps)
