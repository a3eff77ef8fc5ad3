# Several network cameras, recorded around the clock:
#     CAMERA_PASSWORD=... lookonce run --config configs/rtsp.yaml
# Each key at the top level is a flag of `run`, and a flag overrides it. docs/cameras.md has the rest.

sources:
  - name: gate # in results, messages and file names
    url: rtsp://gate.local:554/stream1
    user: admin
    password: ${CAMERA_PASSWORD} # from the environment; or the password itself, in single quotes
    rate: 10 # a camera's own settings override those below
    classes: [person]

  - name: drive
    url: rtsp://admin:${CAMERA_PASSWORD}@drive.local/stream1
    conf: 0.5

rate: 5 # detections a second for each camera; recordings still get every frame
classes: [person, bicycle, car, motorbike]
conf: 0.35
transport: tcp

record: recordings # a folder for each camera, of MP4 segments with their logs; paths start from this file's folder
record_mode: copy # the cameras' own video and sound; `annotated` draws the boxes in, at far more CPU and disk
segment: 300 # seconds
# keep_days: 14 # nothing is deleted unless one of these is set
# keep_gb: 500
