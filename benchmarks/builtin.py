"""The built-in model on PETS 2009: its F1 for people, and its speed beside yolov3-tiny's. All at default settings.

python benchmarks/builtin.py [ROUNDS]
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support.scoring import people_f1

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data"
MODELS = {"builtin": "builtin", "yolov3-tiny": DATA / "models/yolov3-tiny.weights"}


def run(model):
    command = [sys.executable, ROOT / "run.py", "run", DATA / "videos/vtest.avi", "--model", model]
    output = subprocess.run([*command, "--jsonl", "-", "--stats", "-"], stdout=subprocess.PIPE, check=True).stdout
    *lines, stats = map(json.loads, output.splitlines())
    return lines, stats


def main(rounds=3):
    runs = [{name: run(model) for name, model in MODELS.items()} for _ in range(rounds)]
    for name, (lines, stats) in runs[0].items():
        scores = ", ".join(f"{k} {100 * v:.1f}" for k, v in people_f1(lines, DATA / "videos/vtest.mot.txt").items())
        rates = ", ".join(f"{each[name][1]['fps']:.1f}" for each in runs)
        print(f"{name} ({stats['precision']}, {stats['method']}, {stats['input']}): {scores}; FPS {rates}")
    ratio = statistics.median(each["builtin"][1]["fps"] / each["yolov3-tiny"][1]["fps"] for each in runs)
    print(f"builtin runs at {ratio:.2f} times yolov3-tiny's FPS")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
