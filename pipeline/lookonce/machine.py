"""How much of the machine this process may use."""

import os

# Under taskset or a container's CPU set, that is fewer cores than the machine has.
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
