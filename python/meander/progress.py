"""How far a call has come."""

import sys
import time
from dataclasses import dataclass

_QUIET_SECONDS = 0.3
_SECONDS_BETWEEN_LINES = 10.0


@dataclass(frozen=True)
class Progress:
    """The state of a call's current stage."""

    stage: str
    unit: str
    """Of `done` and `total`: "rows", "bytes" or "files"."""
    done: int
    total: int | None
    """None when it is unknown."""

    def __str__(self) -> str:
        if not self.total:
            return f"{self.stage}: {self.done:,} {self.unit}"
        share = min(self.done / self.total, 1)
        return f"{self.stage}: {share:.0%} of {self.total:,} {self.unit}"


class _Display:
    """Rewrites one line in a terminal or notebook, and prints a line now and then to a log."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _QUIET_SECONDS
        self._width = 0

    def __call__(self, progress: Progress) -> None:
        if sys.stderr is None or time.monotonic() < self._due:
            return
        if sys.stderr.isatty() or "ipykernel" in sys.modules:
            line = str(progress).ljust(self._width)
            self._width = len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        else:
            self._due = time.monotonic() + _SECONDS_BETWEEN_LINES
            print(progress, file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
        self._width = 0
