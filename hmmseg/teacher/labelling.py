"""The module that pickles from hmmseg 0.2.0 name for `Teacher`."""

from hmmseg.teacher.inference import Teacher

__all__ = ["Teacher"]
