"""Reads GPU traces as Arrow, pandas or Polars tables, and annotates programs for `gpuline record`."""

from ._native import Error
from .annotations import counter, frame, mark, metadata, name_thread, region, snapshot
from .results import Device, Evidence, Explanation, Finding, NameTotal, Note, Summary, Totals
from .trace import Spans, Timeline, Trace, open

__all__ = [
    "Device",
    "Error",
    "Evidence",
    "Explanation",
    "Finding",
    "NameTotal",
    "Note",
    "Spans",
    "Summary",
    "Timeline",
    "Totals",
    "Trace",
    "counter",
    "frame",
    "mark",
    "metadata",
    "name_thread",
    "open",
    "region",
    "snapshot",
]
