"""Tells the layouts apart."""

from pathlib import Path

from lookonce_engines.datasets.coco import read_coco
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.datasets.voc import read_voc
from lookonce_engines.datasets.yolo import read_darknet_data, read_data_yaml
from lookonce_engines.errors import InputError


def read_dataset(path: Path, split: str | None = None) -> Dataset:
    """Without a split, the held-out one."""
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if (path / "Annotations").is_dir() and (path / "JPEGImages").is_dir():
        dataset = read_voc(path, split)
    elif suffix == ".json":
        if split is not None:
            raise InputError(f"A COCO file is one split. Leave out --split, or give the JSON file of '{split}'.")
        dataset = read_coco(path)
    elif suffix == ".data":
        dataset = read_darknet_data(path, split)
    elif suffix in (".yaml", ".yml"):
        dataset = read_data_yaml(path, split)
    else:
        raise InputError(
            f"{path} is not a data set. Give a VOC folder (with Annotations and JPEGImages), a COCO .json file, "
            "a Darknet .data file or a data.yaml."
        )
    if not any(sample.truths for sample in dataset.samples):
        raise InputError(f"{path} has no labelled objects in this split.")
    return dataset
