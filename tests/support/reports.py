"""Makes crossings without a run, and reads a report's CSV."""

import csv
import io

from lookonce.events.event import new_event
from support.command import lookonce_here
from support.histories import NIGHT


def crossing(time, source="gate", direction="in", label="car", line="road", began=NIGHT, **more):
    """Return a `cross` so many seconds after its run `began`."""
    return new_event(
        "cross", source, began + time, time=time, line=line, direction=direction, label=label, track=1, **more
    )


def report_rows(file, **flags):
    """Return the rows of `lookonce report --csv -`, as dictionaries."""
    return list(csv.DictReader(io.StringIO(lookonce_here("report", file, csv="-", **flags).stdout)))


def column(rows, name, **keys):
    """Return one column of the rows that have these values."""
    return [row[name] for row in rows if keys.items() <= row.items()]
