# The run that makes the built-in model. docs/builtin.md has the steps before and after it.
#   lookonce train --config configs/train/builtin.yaml --init first.weights --data taught --out runs/builtin
model: yolov3-mobilenetv3
anchors: model
epochs: 12
batch: 16
start_size: 416x320
size: 512x384
resize: letterbox
learning_rate: 0.0008
freeze: 8
mosaic: 0.75
zoom: 1.6
colour: 1.5
camera: 0.4
