# Darknet-19 as YOLOv2's paper trains it, on ImageNet. Weeks on a GPU; this file has never run to its end.
# lookonce train --config configs/train/darknet19.yaml --data imagenet --out runs/darknet19
# For Darknet-53, add --model darknet53 --size 256 --high-resolution 0.
model: darknet19
init: none
size: 224
epochs: 160
high_resolution: 10 # epochs at 448, from a rate of 0.001
batch: 128
subdivisions: 4
optimizer: sgd
learning_rate: 0.1
warmup: 0
power: 4
decay: 0.0005
clip_norm: 0
average: false
zoom: 1.5
hue: 0.1
colour: 1.5
