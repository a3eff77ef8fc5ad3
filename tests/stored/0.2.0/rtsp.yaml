# Several network cameras, recorded around the clock. Copy it to where the recordings are to go, and put your cameras in:
#     CAMERA_PASSWORD=... lookonce run --config rtsp.yaml
# Each key at the top level is a flag of `run`, and a flag overrides it. docs/cameras.md and docs/surveillance.md have the rest.

sources:
  - name: gate # in results, messages and file names
    url: rtsp://gate.local:554/stream1
    user: admin
    password: ${CAMERA_PASSWORD} # from the environment; or the password itself, in single quotes
    rate: 10 # a camera's own settings override those below
    classes: [person]
    zones: # the page's editor draws and saves these
      - name: entrance
        points: [[0.3, 0.4], [0.7, 0.4], [0.8, 1], [0.2, 1]]
        dwell: 20 # seconds until a `dwell` event

  - name: drive
    url: rtsp://admin:${CAMERA_PASSWORD}@drive.local/stream1
    conf: 0.5

adaptive: true # the network runs when something moves, and quiet video is mostly left undecoded
rate: 5 # the most runs a second for each camera; recordings still get every frame
classes: [person, bicycle, car, truck, motorbike]
conf: 0.35
transport: tcp

record: recordings # a folder for each camera, of MP4 segments with their logs; paths start from this file's folder
record_mode: copy # the cameras' own video and sound; `annotated` draws the boxes in, at far more CPU and disk
segment: 300 # seconds

events: events.jsonl
clips: clips # a snapshot and an annotated clip of each event
web: 8080 # http://localhost:8080
# mqtt: mqtt://lookonce:${MQTT_PASSWORD}@broker.local
# webhook: http://homeassistant.local:8123/api/webhook/cameras
# webhook_sends: alerts # one for each visit of something that moves; docs/alerts.md has other rules

# keep_days: 14 # nothing is deleted unless one of these is set
# keep_gb: 500
# keep_clips_days: 90 # clips and snapshots outlive the continuous video
