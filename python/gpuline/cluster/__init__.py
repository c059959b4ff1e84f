"""Reads the ranks of one run on Dask's workers, and gives the figures that one machine would."""

from .run import Outcome, convert, summary

__all__ = ["Outcome", "convert", "summary"]
