"""A learner's code in a process of its own, with limits on time and memory. This is no sandbox."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import ceil, inf
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from jaxml.grading.calls import Call, CodeError, Function, Reply, Signature, StoppedError

ENVIRONMENT = {
    "MPLBACKEND": "agg",
    "JAX_PLATFORMS": "cpu",
    "JAX_ENABLE_X64": "1",
    "PYTHONWARNINGS": "ignore",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
ORPHAN_FACTOR = 20  # if jaxml itself is killed, a process stuck in a loop ends after this many time limits


class Limits(NamedTuple):
    seconds: float = 20.0  # for all the calls of one function
    gigabytes: float = 2.0


class LearnerProcess:
    """A command that answers requests. It starts when it is first needed, and again after it has been stopped."""

    def __init__(self, command: Sequence[str], folder: Path, limits: Limits) -> None:
        self._command, self._folder, self._limits = command, folder, limits
        self._child: subprocess.Popen | None = None
        self._deadline = inf
        self._seconds_left: dict[object, float] = {}
        self._stopped: dict[object, StoppedError] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._stop()

    def exchange[T](self, account: object, talk: Callable[[IO[bytes], IO[bytes]], T]) -> T:
        """Let `talk` write a request and read the reply. The wait is charged to `account`, which has its own limit."""
        if account in self._stopped:
            raise self._stopped[account]
        child = self._child = self._child or self._start()
        assert child.stdin and child.stdout
        left = self._seconds_left.get(account, self._limits.seconds)
        start = time.monotonic()
        self._deadline = start + left
        try:
            return talk(child.stdin, child.stdout)
        except EOFError, OSError, pickle.UnpicklingError:
            status = child.wait()
            self._stop()
            self._stopped[account] = StoppedError(
                f"The code ended its process, with status {status}."
                if time.monotonic() - start < left
                else f"Timed out after {self._limits.seconds:g} s. Look for an endless loop, or raise --timeout."
            )
            raise self._stopped[account] from None
        finally:
            self._deadline = inf
            self._seconds_left[account] = left - (time.monotonic() - start)

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child:
            _kill(child)
            with suppress(BrokenPipeError):
                child.__exit__(None, None, None)
            child.wait()

    def _start(self) -> subprocess.Popen:
        child = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=self._folder,
            env=os.environ | ENVIRONMENT,
            start_new_session=True,
        )
        if sys.platform == "linux":
            import resource

            with suppress(ProcessLookupError, PermissionError):  # it has ended, or has a lower limit already
                resource.prlimit(child.pid, resource.RLIMIT_DATA, (int(self._limits.gigabytes * 2**30),) * 2)
                resource.prlimit(child.pid, resource.RLIMIT_CPU, (ORPHAN_FACTOR * ceil(self._limits.seconds),) * 2)
        threading.Thread(target=self._watch, args=[child], daemon=True).start()
        return child

    def _watch(self, child: subprocess.Popen) -> None:
        while child.returncode is None:
            if time.monotonic() > self._deadline:
                return _kill(child)
            time.sleep(0.05)
        return None


class PythonProgram(LearnerProcess):
    """The Python files of one folder."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        super().__init__([sys.executable, "-P", "-m", "jaxml.grading.runtime.worker"], folder, limits)

    def functions(self, file: Path | None) -> dict[str, bool]:
        return self._ask(file, "functions", file)

    def describe(self, function: Function) -> Signature:
        return self._ask(function, "describe", function)

    def call(self, call: Call) -> Reply:
        return self._ask(call.function, "call", call)

    def _ask(self, account: object, method: str, argument: Any) -> Any:
        def talk(requests: IO[bytes], replies: IO[bytes]) -> Any:
            pickle.dump((method, argument), requests)
            requests.flush()
            return pickle.load(replies)

        if isinstance(reply := self.exchange(account, talk), CodeError):
            raise reply
        return reply


def _kill(child: subprocess.Popen) -> None:
    if sys.platform == "win32":
        child.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):  # it has gone already
            os.killpg(child.pid, signal.SIGKILL)  # with any process that it has started
