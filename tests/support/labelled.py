"""Writes small data sets of coloured patches in each layout, and reads data sets back as `check-data` does."""

import json

import cv2
import numpy as np

from lookonce_engines.datasets.checks.survey import survey

NAMES = ("green", "red")
WIDTH = 96
HEIGHT = 64


def write_pictures(folder, count=12):
    """Write pictures with a green and a red patch, and return each path with its objects as (class, x1, y1, x2, y2)."""
    folder.mkdir(parents=True)
    rng = np.random.default_rng(0)
    made = {}
    for number in range(count):
        picture = np.full((HEIGHT, WIDTH, 3), 90, np.uint8)
        objects = []
        for class_index, colour in enumerate(((0, 255, 0), (0, 0, 255))):
            x, y, width, height = rng.integers((2, 2, 14, 14), (16, 30, 30, 30)).tolist()
            x += 48 * ((number + class_index) % 2)
            picture[y : y + height, x : x + width] = colour
            objects.append((class_index, x, y, x + width, y + height))
        path = folder / f"{number}.png"
        cv2.imwrite(str(path), picture)
        made[path] = objects
    return made


def voc_object(name, x1, y1, x2, y2, more=""):
    """Return the XML of one object. `more` is put in after its name."""
    box = f"<bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox>"
    return f"<object><name>{name}</name>{more}{box}</object>\n"


def voc_file(*objects, size=(WIDTH, HEIGHT)):
    """Return the XML of a picture with these objects. Its `filename` is wrong, as it often is."""
    header = f"<filename>other.jpg</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>{header}\n{''.join(objects)}</annotation>"


def write_voc(root, count=12):
    """Write the patches in VOC's layout, and return the folder."""
    (root / "Annotations").mkdir(parents=True)
    for path, objects in write_pictures(root / "JPEGImages", count).items():
        text = voc_file(*(voc_object(NAMES[n], x1 + 1, y1 + 1, x2, y2) for n, x1, y1, x2, y2 in objects))
        (root / "Annotations" / f"{path.stem}.xml").write_text(text)
    return root


def write_coco(root):
    """Write the patches in COCO's layout, and return the JSON file. Green is category 7, and red is 8."""
    pictures = write_pictures(root / "images")
    document = {
        "categories": [{"id": 7 + n, "name": name} for n, name in enumerate(NAMES)],
        "images": [{"id": path.stem, "file_name": path.name, "width": WIDTH, "height": HEIGHT} for path in pictures],
        "annotations": [
            {"image_id": path.stem, "category_id": 7 + n, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for path, objects in pictures.items()
            for n, x1, y1, x2, y2 in objects
        ],
    }
    (root / "instances.json").write_text(json.dumps(document))
    return root / "instances.json"


def write_yaml(root):
    """Write the patches with YOLO labels, and return the data.yaml."""
    (root / "labels").mkdir(parents=True)
    for path, objects in write_pictures(root / "images").items():
        lines = (
            f"{n} {(x1 + x2) / 2 / WIDTH} {(y1 + y2) / 2 / HEIGHT} {(x2 - x1) / WIDTH} {(y2 - y1) / HEIGHT}\n"
            for n, x1, y1, x2, y2 in objects
        )
        (root / "labels" / f"{path.stem}.txt").write_text("".join(lines))
    (root / "data.yaml").write_text("train: images\nnames: [green, red]\n")
    return root / "data.yaml"


def write_darknet(root):
    """Write the patches with YOLO labels, and return the .data file."""
    write_yaml(root)
    (root / "train.txt").write_text("".join(f"data/images/{number}.png\n" for number in range(12)))
    (root / "obj.names").write_text("green\nred\n")
    (root / "obj.data").write_text(
        "classes = 2\ntrain = data/train.txt\nvalid = data/train.txt\nnames = data/obj.names\n"
    )
    return root / "obj.data"


LAYOUTS = {"voc": write_voc, "coco": write_coco, "yaml": write_yaml, "darknet": write_darknet}


def checked(path):
    """Return what `check-data` finds in a data set."""
    return survey(path, None, lambda *_: None)


def all_boxes(found):
    """Return the class name and the fractional corners of every box in a result of `checked`, sorted."""
    truths = (truth for sample in found.everything.samples for truth in sample.truths)
    return sorted((found.everything.names[truth.class_index], *np.round(truth.xyxy, 3).tolist()) for truth in truths)


def boxes_of(found, number=0):
    """Return the class number and the corners in pixels of each box of one picture, in a result of `checked`."""
    sample = next(sample for sample in found.everything.samples if sample.picture.stem == str(number))
    return [(truth.class_index, *np.round(truth.xyxy, 3).tolist()) for truth in sample.truths_in(sample.stated_size)]
