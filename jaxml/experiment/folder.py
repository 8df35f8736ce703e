"""The run folder: claimed before training, filled all at once, and never overwritten unasked."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from jaxml.errors import InputError
from jaxml.experiment import files
from jaxml.experiment.summary import migrated

RESULT = "result.json"
CHECKPOINT = ".checkpoint"
_LOCK, _STAGE = ".lock", ".unpublished"
_OURS = (RESULT, CHECKPOINT, "model.npz", "history.npz", "runs.csv", "report.html", "*.png", "*.svg", "*.pdf")


def new_folder(wanted: Path) -> Path:
    """Create `wanted` or, if that exists, wanted-2, wanted-3, ..."""
    with files.writing(wanted.parent):
        wanted.parent.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            path = wanted if number == 1 else wanted.with_name(f"{wanted.name}-{number}")
            with suppress(FileExistsError):
                path.mkdir()
                break
    return path


@contextmanager
def claimed(path: Path, overwrite: bool, resume: bool) -> Iterator[None]:
    """Keep other runs out of a folder that is known to be writable. One that stays empty is removed again."""
    with files.writing(path):
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / _LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another run is writing to {path}. Wait for it, or choose another --out.") from None
    try:
        is_ours = (path / CHECKPOINT).exists() or (path / _STAGE).exists() or read_summary(path) is not None
        if not (overwrite or (resume and is_ours)) and (
            found := [file.name for pattern in _OURS for file in path.glob(pattern)]
        ):
            raise InputError(
                f"{path} already holds {found[0]}, which this run could replace. Choose another --out, "
                "or add --overwrite to replace it" + (" or --resume to continue its run." if is_ours else ".")
            )
        yield
    finally:
        shutil.rmtree(path / _STAGE, ignore_errors=True)
        with suppress(OSError):
            (path / _LOCK).unlink()  # filelock notices a lock file that is removed under it, and takes the new one
        lock.release()
        with suppress(OSError):
            path.rmdir()


@contextmanager
def publishing(path: Path) -> Iterator[Path]:
    """A scratch folder whose files move in only if all were written, result.json last. An earlier run's files go."""
    stage = path / _STAGE
    with files.writing(path):
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir()
        yield stage
        new = sorted((file.name for file in stage.iterdir()), key=lambda name: name == RESULT)
        stale = set((read_summary(path) or {}).get("files", ())) - set(new)
        for file in [file for file in path.iterdir() if file.name in stale]:
            file.unlink()
        for name in new:
            (stage / name).replace(path / name)


def read_summary(path: Path) -> dict[str, Any] | None:
    """A folder's result.json, if it has one that is jaxml's."""
    try:
        summary = json.loads((path / RESULT).read_bytes())
    except OSError, ValueError:
        return None
    return migrated(summary) if isinstance(summary, dict) and {"format", "config", "data"} <= summary.keys() else None
