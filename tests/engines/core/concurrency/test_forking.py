"""Detectors in forked processes. Each case needs a process that has run no network yet."""

import subprocess
import sys

from lookonce import Detector

SCRIPT = """
import gc, multiprocessing, os, signal, sys
import numpy as np
from lookonce import Detector, LookonceError

picture = np.full((8, 8, 3), (0, 0, 255), np.uint8)
new_detector = lambda: Detector(sys.argv[1], precision="fp32")

def attempt(get_detector):
    signal.alarm(60)
    try:
        print(len(get_detector()(picture)), flush=True)
    except LookonceError as error:
        print(error, flush=True)

def in_child(get_detector):
    child = multiprocessing.get_context("fork").Process(target=attempt, args=[get_detector])
    child.start()
    child.join()
    assert child.exitcode == 0

in_child(new_detector)
detector = new_detector()
detector(picture)
in_child(new_detector)
in_child(lambda: detector)
if os.fork() == 0:  # a child that leaves the network alone can free it and end as usual
    signal.alarm(60)
    detector.close()
    gc.collect()
    sys.exit()
assert os.wait()[1] == 0
attempt(lambda: detector)
"""


def test_a_child_runs_a_network_unless_its_parent_did_and_then_says_so(spotter):
    Detector(**spotter)  # which fills the cache
    done = subprocess.run([sys.executable, "-c", SCRIPT, spotter["model"]], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    before, new, inherited, parent = done.stdout.splitlines()
    assert before == parent == "256"
    assert new == inherited and 'get_context("spawn")' in new
