"""The jobs of `breadth.py` that come after detection: counting, blurring, reports, and comparing models."""

import itertools
import json
from functools import partial

import inputs
import reports
from interfaces import FASTEST, LOOKONCE, PEER, TINY, each_interface, ms_a_frame, report, seconds

_AREAS = {"lines": ["0,0.6,1,0.6"], "zones": ["0.1,0.1,0.9,0.1,0.9,0.9,0.1,0.9"]}
_GROUND = "0.46,0.19,0.58,0.18,0.67,0.56,0.37,0.58:7.3x36"


def counting(scratch, is_crowd):
    """Measure the milliseconds for each frame with a line, a zone and km/h. The peer does all but the km/h."""
    model = inputs.crowd() / "spotter.weights" if is_crowd else FASTEST
    clip = inputs.crowd() / "crowd.mp4" if is_crowd else inputs.small()
    settings = {"events": scratch / "events.jsonl", "ground": _GROUND, **_AREAS}
    ours = each_interface(ms_a_frame, sources=[clip], model=model, overwrite=True, **settings)
    return ms_a_frame(report(*PEER, "counting", *inputs.raw_heads(model), clip)), *ours


def blurring(scratch, clip):
    """Measure the milliseconds for each frame of a recording in which the cars are blurred."""
    recording = scratch / "out.mp4"
    ours = each_interface(ms_a_frame, sources=[clip()], model=FASTEST, blur="car", record=recording, overwrite=True)
    return ms_a_frame(report(*PEER, "blurring", *inputs.raw_heads(FASTEST), clip(), recording)), *ours


def reading_a_log(scratch, events, peer, command):
    """Time a whole process that reads a log of so many events."""
    log = scratch / "events.jsonl"
    with log.open("w") as file:
        file.writelines(f"{json.dumps(event)}\n" for event in itertools.islice(reports.events(), events))
    return seconds(*PEER, peer, log), seconds(*LOOKONCE, command[0], log, *command[1:])


def comparing(_):
    """Time a `bench` of two models. The floor is a `bench` of each."""
    bench = [*LOOKONCE, "bench", inputs.small(), "--frames", 300]
    both = [*bench, "--model", FASTEST, "--model", TINY, "--rounds", 1]
    seconds(*both)  # builds the engines
    return sum(seconds(*bench, "--model", model) for model in (FASTEST, TINY)), seconds(*both)


_REPORT = partial(reading_a_log, peer="summing", command=("report", "--every", "1h", "--csv", "-"))
_SEARCH = partial(reading_a_log, peer="searching", command=("events", "--label", "truck", "--type", "cross", "--json"))
JOBS = {
    "count": ("240p with a line, a zone and km/h; ms a frame", partial(counting, is_crowd=False)),
    "count-crowd": ("The same for 500 objects at 1080p", partial(counting, is_crowd=True)),
    "blur": ("240p, blurred and recorded", partial(blurring, clip=inputs.small)),
    "blur-4k": ("The same at 4K", partial(blurring, clip=inputs.large)),
    "report": ("`report`, 10,000 events; s", partial(_REPORT, events=10_000)),
    "report-large": ("The same, 300,000", partial(_REPORT, events=300_000)),
    "events": ("`events`, a log of 10,000", partial(_SEARCH, events=10_000)),
    "events-large": ("The same, 300,000", partial(_SEARCH, events=300_000)),
    "compare": ("`bench` of two models", comparing),
}
