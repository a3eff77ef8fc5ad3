# A live overlay from a webcam:
#     lookonce run --config configs/webcam.yaml
# Each key is a flag of `run`, and a flag overrides it. docs/cameras.md has the rest.

sources:
  - 0 # on Linux, a path under /dev/v4l/by-id stays right when it is plugged in again
capture_size: 1280x720 # asked for as MJPG; the log says what the webcam granted
capture_rate: 30

show: true # q or Esc ends the run
conf: 0.35
