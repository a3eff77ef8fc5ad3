# YOLO9000's experiment at a small size. `benchmarks/yolo9000.py joint` prepares the data, and runs it with and without
# --classified.
model: yolov3-resnet18
tree: ../trees/voc.yaml
ratio: "2:1"  # the paper's 1:4 would show each of these few pictures 20 times an epoch
hold_out: 50
size: 224
epochs: 2
learning_rate: 0.002
freeze: 16
mosaic: 0
zoom: 1.2
shift: 0.1
