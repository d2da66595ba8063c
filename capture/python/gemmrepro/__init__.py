"""Captures failing cuBLAS calls where LD_PRELOAD cannot be set, as in a notebook.

import gemmrepro
gemmrepro.enable()  # before PyTorch or CuPy is imported
...
gemmrepro.report()  # after the failure
"""

from ._capture import CaptureError, CaptureWarning, enable
from ._report import Report, report
from ._watch import Watch, watch

__all__ = ["CaptureError", "CaptureWarning", "Report", "Watch", "enable", "report", "watch"]
