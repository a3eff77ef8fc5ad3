# The run that makes the built-in model. docs/builtin.md has the remaining step.
#   lookonce train --config configs/train/builtin.yaml --data VOC2007 --out runs/builtin
model: yolov3-mobilenetv3
split: trainval
hold_out: 200
difficult: true  # most are small, and small objects are what a camera sees
minutes: 102
batch: 16
start_size: 320x256
size: 512x384
resize: letterbox
rate: 0.0012
freeze: 8
mosaic: 0.6
zoom: 1.5
