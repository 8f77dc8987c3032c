"""Improves on the autoscheduler by timing its alternatives on this machine."""
