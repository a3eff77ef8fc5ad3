"""Holds a tracker's tracks beside their Kalman filters and colours, which are arrays with one row for each track."""

from collections.abc import Callable, Sequence

import numpy as np

from lookonce.analytics.appearance import HISTOGRAM_LENGTH, colour_distances
from lookonce.analytics.kalman import Doubles, KalmanFilters, Rows, jitter, to_measurements
from lookonce.analytics.observations import Observations
from lookonce.analytics.track import Track
from lookonce_engines.core.geometry import Floats

# A track's colours are averaged over this long, or over a path of so many of its sizes, since the view of it changes.
_COLOUR_SECONDS = 3.0
_COLOUR_SIZES = 4.0
_OTHER_COLOURS = 0.45  # a colour distance that boxes of one person seldom reach


class TrackTable:
    """Keeps `tracks`, `filters` and `colours` in step, so that one row number means the same object in all three."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self.filters = KalmanFilters()
        self.colours = np.zeros((0, HISTOGRAM_LENGTH), np.float32)

    def add(self, tracks: Sequence[Track], measurements: Doubles, variances: Doubles, colours: Floats | None) -> None:
        """Append a row for each of these tracks. The arrays have one row for each, as `Observations` has them."""
        self.tracks += tracks
        self.filters.add(measurements, variances)
        if colours is None:
            colours = np.zeros((len(tracks), HISTOGRAM_LENGTH), np.float32)
        self.colours = np.concatenate((self.colours, colours))

    def add_at_rest(self, tracks: Sequence[Track]) -> None:
        """Append a row for each of these tracks, standing still at its box and with unknown colours."""
        rows = len(self.tracks) + np.arange(len(tracks))
        measurements = to_measurements(np.array([track.box for track in tracks], np.float32).reshape(-1, 4))
        variances = jitter(measurements, np.ones(len(tracks), np.float32))
        self.add(tracks, measurements, variances, colours=None)
        self.filters.hold(rows, measurements)

    def keep_only(self, is_wanted: Callable[[Track], bool]) -> None:
        """Drop the row of every track for which `is_wanted` is false."""
        is_kept = np.array([is_wanted(track) for track in self.tracks], bool)
        self.tracks = [track for track in self.tracks if is_wanted(track)]
        self.filters.keep(is_kept)
        self.colours = self.colours[is_kept]

    def correct(self, rows: Rows, seen: Observations, columns: Rows, seconds: float) -> None:
        """Update the filters and colours of these `rows` with their detections, which are the `columns` of `seen`.

        `seconds` is the time since the last update. A box with a low score often covers two objects, so its colours
        count less.
        """
        self.filters.correct(rows, seen.measurements.take(columns, axis=0), seen.variances.take(columns, axis=0))
        if seen.colours is None:
            return
        rates = 1 / _COLOUR_SECONDS + self.filters.speeds[rows] / _COLOUR_SIZES
        gains = (np.minimum(seconds * rates, 0.5) * np.square(seen.found.scores[columns]))[:, None]
        colours = self.colours.take(rows, axis=0)
        colours += gains.astype(np.float32) * (seen.colours.take(columns, axis=0) - colours)
        self.colours[rows] = colours

    def differ_in_colour(self, first: Track, second: Track) -> bool:
        """Say whether two tracks' colours are too different to be those of one person."""
        colours = self.colours[[self.tracks.index(first), self.tracks.index(second)]]
        return bool(colour_distances(colours[:1], colours[1:])[0] > _OTHER_COLOURS)

    def merge(self, predecessor: Track, successor: Track) -> None:
        """Make one track of two that show the same object.

        The predecessor lives on, in the successor's row, whose filters and colours fit the object as it is now.
        """
        predecessor.absorb(successor)
        old_row = self.tracks.index(predecessor)
        new_row = self.tracks.index(successor)
        if not predecessor.is_settled:  # two detections say little of where the object is heading
            self.filters.pass_on_motion(old_row, new_row)
        self.tracks[new_row] = predecessor
        self.tracks[old_row] = successor
        self.keep_only(lambda track: track is not successor)
