# YOLOv2 as its paper trains it, on VOC 2007 and 2012 trainval. Days on a GPU; this file has never run to its end.
# lookonce train --config configs/train/yolov2.yaml --data VOC --out runs/yolov2 --init runs/darknet19/best.weights
model: yolov2-paper
epochs: 160
batch: 64
subdivisions: 8
optimizer: sgd
learning_rate: 0.001
warmup: 0.02
power: 0 # level between the drops
drops: [60, 90]
decay: 0.0005
clip_norm: 0
freeze: 0
average: false
mosaic: 0
shift: 0.2
hue: 0.1
colour: 1.5

# The paper's improvements. The seventh, the high-resolution classifier, is in darknet19.yaml.
batch_norm: true
anchors: kmeans # `hand` for Faster R-CNN's nine, `none` for YOLOv1's head
direct_location: true
passthrough: true
multi_scale: true
