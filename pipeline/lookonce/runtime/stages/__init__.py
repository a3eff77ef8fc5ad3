"""Holds the stages that frames pass through: capture, schedule, detect, analyze and dispatch, in that order."""
