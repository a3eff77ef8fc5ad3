"""Scores a detector on labelled pictures: average precision by the COCO and VOC rules."""
