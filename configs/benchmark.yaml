# How fast this machine detects, and in which stage the time goes:
#     lookonce bench --config configs/benchmark.yaml
# With a video as the source, add --cameras --rate 5 to learn how many such cameras it can watch.
# Each key is a flag of `bench`, and a flag overrides it. Paths start from this file's folder.

sources:
  - demo # better: a video from your own camera, since decoding counts too
model: builtin

size: 512
resize: fit # gives a 16:9 video a 512x288 input, which is less work than `stretch`
precision: auto # the fastest here that agrees with fp32
frames: 400
