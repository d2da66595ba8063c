"""The most memory that a process has had resident.

It is read from /proc while the process lives. The `ru_maxrss` of a child would not do: Linux
starts it at the peak of the parent, which here is larger than most of what is measured.
"""

import contextlib
import subprocess
import time
from pathlib import Path

POLL_SECONDS = 0.002


def peak_bytes(pid: int) -> int:
    """Raises OSError or IndexError if the process has ended."""
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def peak_bytes_until_exit(process: subprocess.Popen[bytes]) -> int:
    """Waits for the process, so its output must not go to a pipe that nobody reads."""
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(OSError, IndexError):
            peak = max(peak, peak_bytes(process.pid))
        time.sleep(POLL_SECONDS)
    return peak
