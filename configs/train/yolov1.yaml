# YOLOv1 as its paper trains it, on VOC 2007 and 2012 trainval. Days on a GPU; this file has never run to its end.
# lookonce train --config configs/train/yolov1.yaml --data VOC --out runs/yolov1 --init CLASSIFIER.weights
# The paper starts from its first 20 convolutions, trained on ImageNet at 224. Without --init, the published YOLOv1
# weights are the start, and they have seen VOC already. For Fast YOLO, add --model fast-yolo.
model: yolov1-paper
epochs: 135
batch: 64
subdivisions: 8
optimizer: sgd
learning_rate: 0.01
warmup: 0.02 # from 0.001
power: 0 # level between the drops
drops: [75, 105]
decay: 0.0005
clip_norm: 0
freeze: 0
average: false
mosaic: 0
zoom: 1.2
shift: 0.2
hue: 0
colour: 1.5
