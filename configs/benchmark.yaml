# How fast this machine detects, and in which stage the time goes:
#     lookonce bench --config configs/benchmark.yaml
# Each key is a flag of `bench`, and a flag overrides it. Paths start from this file's folder.

sources:
  - video.mp4
model: yolov3-tiny.weights

size: 416
resize: stretch # `fit` gives a 16:9 video a 416x256 input, which is less work
precision: auto # the fastest here that agrees with fp32
frames: 400
