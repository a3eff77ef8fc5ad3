"""Defines events, and takes them to the log, the alert rules, the counts and the receivers (MQTT and webhooks)."""
