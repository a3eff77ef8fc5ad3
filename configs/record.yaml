# An annotated recording and a log of every frame:
#     lookonce run my-video.mp4 --config configs/record.yaml
# Each key is a flag of `run`, and a flag overrides it. Paths start from this file's folder.

sources:
  - demo # unless the command names some: videos, pictures, folders or patterns such as clips/*.mp4
model: builtin # or a zoo name, or a .weights file with its .cfg and .names beside it

conf: 0.3
classes: [person, bicycle, car, truck]

record: ../out/annotated # a folder gets one file for each source; annotated.mp4 would suit a single video
jsonl: ../out/annotated/detections.jsonl
