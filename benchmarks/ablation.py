"""Trains each head and switch on ResNet-18 with one budget, and scores it on VOC 2007 test. It resumes if stopped."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
V2 = "--model yolov2-resnet18 --multi-scale"
ROWS = {
    "v2": V2,
    "v3": "--model yolov3-resnet18 --loss published",
    "modern": "--model yolov3-resnet18 --loss modern",
    "v1": "--model yolov1-resnet18",
    "v2-hand-picked-anchors": f"{V2} --anchors hand",
    "v2-no-passthrough": f"{V2} --no-passthrough",
    "v2-one-scale": "--model yolov2-resnet18",
}


def lookonce(*arguments: object) -> str:
    """Run a lookonce command, and return what it prints."""
    command = [sys.executable, ROOT / "run.py", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def train_and_score(run: Path, flags: tuple[object, ...], test: Path) -> dict:
    """Train into the folder `run` unless that is done already, and return the scores on the test split."""
    result = run / "test.json"
    if not result.exists():
        lookonce("train", *flags, "--out", run, "--resume")
        scoring = ("--data", test, "--split", "test", "--precision", "fp32", "--json")
        result.write_text(lookonce("eval", "--model", run / "best.onnx", *scoring))
    return json.loads(result.read_text())


def main() -> None:
    """Train the chosen rows, and print a line of scores for each."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainval", type=Path, help="a VOC 2007 folder with the trainval split")
    parser.add_argument("test", type=Path, help="one with the test split; it may be the same")
    parser.add_argument("out", type=Path)
    parser.add_argument("--config", type=Path, default=ROOT / "configs/train/ablation.yaml")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    given = parser.parse_args()
    for name in given.rows:
        flags = ("--config", given.config, *ROWS[name].split(), "--data", given.trainval)
        scores = train_and_score(given.out / name, flags, given.test)
        print(f"{name:24} VOC07 {100 * scores['voc07']:.1f}  AP {100 * scores['ap']:.1f}", flush=True)


if __name__ == "__main__":
    main()
