"""Model files, and models of other libraries. docs/model-files.md states the format."""

from probkern._files._convert import convert
from probkern._files._file import load, save

__all__ = ["convert", "load", "save"]
