"""Keeps the best model of a training run, and writes it as best.weights together with the checkpoint."""

import logging
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from torch import Tensor

from lookonce_engines.core.errors import InputError
from lookonce_engines.datasets.plots import SheetTile, write_contact_sheet
from lookonce_engines.models.darknet.weights import read_weights
from lookonce_engines.models.model import open_model
from lookonce_engines.training.feeding.run_data import RunData
from lookonce_engines.training.hardware import Hardware
from lookonce_engines.training.saving.checkpoint import RunState, Validation, checkpoint_bytes
from lookonce_engines.training.saving.run_folder import RunFolder
from lookonce_engines.training.snapshot import ModelSnapshot

log = logging.getLogger(__name__)

_SAME_SCORE = 0.002  # devices round differently


@dataclass
class BestModelKeeper:
    """Holds the best model of a training run, and saves it.

    Under torchrun, only the first process may score or save.
    """

    data: RunData
    folder: RunFolder
    hardware: Hardware
    pool: ThreadPoolExecutor
    _unsaved: tuple[ModelSnapshot, list[SheetTile]] | None = field(default=None, init=False)

    @property
    def has_unsaved_model(self) -> bool:
        """Say whether a new best model is waiting for the next `save`."""
        return self._unsaved is not None

    def score_start(self, state: RunState, start: ModelSnapshot) -> None:
        """Score the model that training starts from, and make it the best model unless the best so far is as good."""
        scores, tiles = start.validate(self.data, self.hardware.device, self.pool)
        state.start = Validation(step=0, epoch=0, minutes=0, size=str(start.graph.size), losses={}, scores=scores)
        log.info(f"Before training: {state.start.describe()}")
        if state.kept is None or not state.kept.is_as_good_as(state.start):
            self.keep(state, state.start, start, tiles)

    def rescore(self, state: RunState) -> bool:
        """Score best.weights again when a run resumes, since the validation data may have changed.

        Update `state.kept`, and return whether the scores stored in `state` are still valid.
        """
        if state.kept is None:
            return True
        try:
            model = open_model(self.folder.weights)
            assert model.graph
            snapshot = ModelSnapshot(model.graph, read_weights(self.folder.weights, model.graph), model.info.names)
        except InputError as error:
            log.warning(f"{error} The best model from here on takes its place.")
            state.kept = None
            return False
        scores, _ = snapshot.validate(self.data, self.hardware.device, self.pool)
        before = state.kept.scores
        if all(math.isclose(score, before.get(name, -1), abs_tol=_SAME_SCORE) for name, score in scores.items()):
            return True
        state.kept = state.kept.model_copy(update={"scores": scores})
        log.info(f"On the present validation pictures, {self.folder.weights} has {state.kept.describe()}")
        return False

    def keep(self, state: RunState, validation: Validation, model: ModelSnapshot, tiles: list[SheetTile]) -> None:
        """Make `model` the best one, for the next `save` to write.

        `tiles` are small pictures that show its predictions.
        """
        state.kept = validation
        self._unsaved = model, tiles

    def save(self, state: RunState, tensors: dict[str, Tensor]) -> None:
        """Write the checkpoint and any new best model. If the disk has no room for both, neither is replaced."""
        files = {self.folder.checkpoint: checkpoint_bytes(state, tensors)}
        if self._unsaved is None:
            self.folder.replace_together(files)
            return
        (graph, weights, names), tiles = self._unsaved
        pictures_seen = state.best.step * state.recipe.batch
        model_files = self.folder.model_files(graph, weights, names, pictures_seen)
        self.folder.replace_together(model_files | files)
        self._unsaved = None
        write_contact_sheet(tiles, self.folder.predictions)
