"""Holds what every part of the pipeline may use: channels, threads, health, log files and facts about the machine."""
