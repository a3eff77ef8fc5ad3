"""The built-in model on PETS 2009: its F1 for people, and its speed beside yolov3-tiny's. All at default settings.

python benchmarks/builtin.py [ROUNDS]
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support.scoring import PETS, people_f1

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data"
MODELS = {"builtin": "builtin", "yolov3-tiny": DATA / "models/yolov3-tiny.weights"}


def run(model):
    """Run a model on the video, and return its results and its statistics."""
    command = [sys.executable, ROOT / "run.py", "run", DATA / "videos/vtest.avi", "--model", model]
    output = subprocess.run([*command, "--jsonl", "-", "--stats", "-"], stdout=subprocess.PIPE, check=True).stdout
    *lines, stats = map(json.loads, output.splitlines())
    return lines, stats


def summary(lines, stats):
    """Say how a model was run, and how well it found the people."""
    scores = people_f1(lines, PETS)
    in_words = ", ".join(f"{measure} {100 * score:.1f}" for measure, score in scores.items())
    return f"({stats['precision']}, {stats['method']}, {stats['input']}): {in_words}"


def main(rounds=3):
    """Run both models in turn for some rounds, and print their scores and speeds."""
    rates = {name: [] for name in MODELS}
    summaries = {}
    for _ in range(rounds):
        for name, model in MODELS.items():
            lines, stats = run(model)
            rates[name].append(stats["fps"])
            if name not in summaries:
                summaries[name] = summary(lines, stats)
    for name in MODELS:
        print(f"{name} {summaries[name]}; FPS {', '.join(f'{rate:.1f}' for rate in rates[name])}")
    ratio = statistics.median(own / tiny for own, tiny in zip(rates["builtin"], rates["yolov3-tiny"], strict=True))
    print(f"builtin runs at {ratio:.2f} times yolov3-tiny's FPS")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
