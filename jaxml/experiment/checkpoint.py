"""Save training's state every few seconds, and go on from it. A run is some loops in a fixed order, a file for each."""

import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxml.errors import InputError
from jaxml.experiment import files
from jaxml.experiment.folder import CHECKPOINT
from jaxml.training import Monitor, Progress
from jaxml.training.monitor import Snapshot

FORMAT = 1
SECONDS_BETWEEN = 2.0
_IDENTITY = "run.json"


class Checkpoints(Monitor):
    """`identity` is what must not change between a run and its resumption. Only a process that `writes` saves."""

    def __init__(self, folder: Path, identity: dict[str, Any], resume: bool, writes: bool, shown: Monitor) -> None:
        self.path, self.identity, self.writes, self.shown = folder / CHECKPOINT, identity, writes, shown
        self.loop, self.due = -1, time.monotonic() + SECONDS_BETWEEN
        self.unsaved: dict[int, Callable[[], Snapshot]] = {}
        self.continues = resume and (self.path / _IDENTITY).is_file()
        if self.continues:
            try:
                stored = json.loads((self.path / _IDENTITY).read_bytes())
            except ValueError:
                stored = {}
            if stored.pop("format", None) != FORMAT:
                raise InputError(f"The checkpoint in {folder} is damaged or from a newer jaxml. Use --overwrite.")
            require_same(stored, identity, folder)

    def begin(self) -> Snapshot | None:
        self.loop += 1
        self.shown.begin()
        if not (self.continues and self._file(self.loop).is_file()):
            return None
        arrays = files.read_arrays(self._file(self.loop))
        return [arrays[str(index)] for index in range(len(arrays))]

    def update(self, progress: Progress) -> None:
        self.unsaved[self.loop] = progress.snapshot
        self.shown.update(progress)
        if time.monotonic() >= self.due:
            self.save()

    def save(self) -> None:
        began = time.monotonic()
        if self.writes and self.unsaved:
            if not self.continues:
                self.remove()
                with files.writing(self.path):
                    self.path.mkdir()
                with files.replacing(self.path / _IDENTITY, "w") as file:
                    json.dump({"format": FORMAT} | self.identity, file)
                self.continues = True
            for loop, snapshot in self.unsaved.items():
                if parts := snapshot():
                    files.write_arrays(self._file(loop), {str(index): part for index, part in enumerate(parts)})
        self.unsaved.clear()
        # Saving takes at most a twentieth of the time, however large the state.
        self.due = time.monotonic() + max(SECONDS_BETWEEN, 20 * (time.monotonic() - began))

    def remove(self) -> None:
        (self.path / _IDENTITY).unlink(missing_ok=True)  # first, so that what a kill leaves behind is ignored
        shutil.rmtree(self.path, ignore_errors=True)

    def _file(self, loop: int) -> Path:
        return self.path / f"loop-{loop}.npz"


def require_same(stored: dict[str, Any], identity: dict[str, Any], folder: Path) -> None:
    """Refuse to resume, naming the first difference."""
    for key in sorted(stored.keys() | identity.keys(), key=lambda key: (key == "data", key)):
        was, now = stored.get(key), identity.get(key)
        if was != now:
            change = "the data has changed" if key == "data" else f"{key} was {_short(was)} and is now {_short(now)}"
            raise InputError(
                f"Cannot resume the run in {folder}: {change}. Undo that, or start afresh with --overwrite."
            )


def _short(value: Any) -> str:
    return "unset" if value is None else json.dumps(value)[:80]
