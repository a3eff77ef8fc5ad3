# The second of the two runs that make the built-in model. It sees larger pictures, for the small objects' sake.
#   lookonce train --config configs/train/builtin-second.yaml --model runs/first/best.weights --data VOC2007 --out runs/second
split: trainval
hold_out: 200
difficult: true
anchors: model
minutes: 108
batch: 16
start_size: 384x288
size: 512x384
rate: 0.001
freeze: 8
mosaic: 0.6
zoom: 1.5
seed: 1
