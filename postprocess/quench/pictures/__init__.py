"""Figures of a run. None needs a display, and none touches pyplot's state."""
