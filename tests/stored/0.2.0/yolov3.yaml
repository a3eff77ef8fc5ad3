# YOLOv3 on COCO. The paper gives no schedule, so this is Darknet's: 500,200 batches, with drops at 400,000 and 450,000.
# Weeks on a GPU; this file has never run to its end.
# lookonce train --config configs/train/yolov3.yaml --data instances_train2017.json --val instances_val2017.json --out runs/yolov3
model: yolov3
init: darknet53
loss: published
size: 416
resize: letterbox
multi_scale: true
epochs: 271
batch: 64
subdivisions: 16
optimizer: sgd
learning_rate: 0.001
warmup: 0.002
power: 0 # level between the drops
drops: [216, 243]
decay: 0.0005
clip_norm: 0
freeze: 0
average: false
mosaic: 0
shift: 0.2
hue: 0.1
colour: 1.5
