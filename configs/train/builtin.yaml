# The run that makes the built-in model. docs/builtin.md has the remaining step.
#   lookonce train --config configs/train/builtin.yaml --data VOC2007 --out runs/builtin
model: yolov3-mobilenetv3
split: trainval
hold_out: 200
difficult: true  # most are small, and small objects are what a camera sees
epochs: 36
batch: 48
size: 512x448
resize: letterbox
learning_rate: 0.0013
freeze: 4
mosaic: 0.75
zoom: 1.7
colour: 1.6
