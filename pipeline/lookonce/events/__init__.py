"""Where events go: a log, clips, MQTT and webhooks."""
