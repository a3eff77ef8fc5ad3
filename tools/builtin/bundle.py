"""Makes a trained model the built-in one, or renews the files derived from it after a change to the export.

python tools/builtin/bundle.py taught [blended.weights]
"""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

import onnx

from lookonce_engines.backends.openvino.calibration import calibrate
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.core.pixels import stretched
from lookonce_engines.datasets.layouts import read_dataset
from lookonce_engines.export.from_torch import export_onnx
from lookonce_engines.export.skeleton import filled, skeleton_of
from lookonce_engines.models.model import open_model
from lookonce_engines.models.zoo import builtin

# 16:9 video then takes 512x288, which is a little faster than yolov4-tiny.
DEFAULT_INPUT = Size(512, 512)
DEFAULT_CONF = 0.35  # F1 is best at 0.3 on the held-out pictures, and at 0.4 on PETS
CALIBRATION_PICTURES = 100


def bundle(data: Path, trained: Path | None) -> None:
    """Write the built-in model's skeleton and description, after copying in the `trained` weights if given."""
    if trained:
        shutil.copyfile(trained, builtin.WEIGHTS)
        shutil.copyfile(trained.with_suffix(".cfg"), builtin.CFG)
    model = open_model(builtin.WEIGHTS)
    dataset = read_dataset(data, "train")
    builtin.SKELETON.write_bytes(skeleton_of(export_onnx(model.graph, model.weights)))
    pictures = [read_picture(sample.picture) for sample in dataset.spread_samples(CALIBRATION_PICTURES)]
    inputs = [stretched(picture, model.info.size, 3) for picture in pictures]
    whole = onnx.load_from_string(filled(builtin.SKELETON, model.graph, model.weights))
    ranges = calibrate(whole, inputs, generated=False)
    info = replace(
        model.info.at_size(DEFAULT_INPUT), names=dataset.names, resize="fit", conf=DEFAULT_CONF, calibration=ranges
    )
    builtin.INFO.write_text(info.to_json() + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="what label.py wrote, whose pictures calibrate int8")
    parser.add_argument("trained", type=Path, nargs="?", help="default: the weights that are built in now")
    bundle(**vars(parser.parse_args()))
