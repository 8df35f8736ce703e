"""A progress bar on standard error, for training that lasts long enough to want one."""

import sys
import time
from typing import Any

from jaxml.training import Monitor, Progress

QUIET_SECONDS = 0.3
LOG_SECONDS = 30  # between lines, where standard error is a file


class ProgressBar(Monitor):
    """Use it in a `with` block, which clears the bar at the end."""

    def __init__(self) -> None:
        self.bar: Any = None
        self.due = time.monotonic() + (QUIET_SECONDS if sys.stderr.isatty() else LOG_SECONDS)
        self.loops = 0

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, *error: object) -> None:
        if self.bar is not None:
            self.bar.stop()

    def begin(self) -> None:
        self.loops += 1
        if self.bar is not None:
            self.bar.reset(self.task)

    def update(self, progress: Progress) -> None:
        if time.monotonic() < self.due:
            return
        text = (
            f"pass {self.loops}: " if self.loops > 1 else ""
        ) + f"{progress.running:,} of {progress.runs:,} runs going"
        if not sys.stderr.isatty():
            print(f"{text}, step {progress.step:,} of {progress.steps:,}", file=sys.stderr, flush=True)
            self.due = time.monotonic() + LOG_SECONDS
            return
        if self.bar is None:
            from rich.console import Console
            from rich.progress import Progress as Bar

            self.bar = Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self.task: Any = self.bar.add_task(text)
            self.bar.start()
        self.bar.update(self.task, description=text, completed=progress.step, total=progress.steps)
