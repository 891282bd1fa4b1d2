"""Reads the run directories that Quench writes."""

from quench.run import FieldFile, Run, load

__all__ = ["FieldFile", "Run", "load"]
