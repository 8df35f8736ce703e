"""Count the registers that NVIDIA's assembler, ptxas, had to spill to memory. It gives that figure only in its log."""

import ctypes
import os
import re
import sys
import tempfile
from collections.abc import Callable

ENVIRONMENT = {"MOSAIC_GPU_DUMP_PTXAS": "1", "TF_CPP_MIN_LOG_LEVEL": "0"}  # set these before JAX is imported
# The log has every Mosaic kernel, in the second form, and only those of XLA's own that spill, in the first.
_FIGURE = re.compile(
    r"(?:in function '|Function properties for )(\w+)(?:',|\s+\d+ bytes stack frame,) (\d+) bytes spill st"
)


def in_log(text: str) -> dict[str, int]:
    """The bytes that each thread spills, by kernel."""
    return {name: int(size) for name, size in sorted(_FIGURE.findall(text), key=lambda found: int(found[1]))}


def counting[T](job: Callable[[], T]) -> tuple[T, dict[str, int]]:
    """What the job returns, and the spills of the kernels that it compiled."""
    sys.stdout.flush()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        originals = {stream: os.dup(stream) for stream in (1, 2)}
        try:
            for stream in originals:
                os.dup2(log.fileno(), stream)
            found = job()
        finally:
            sys.stdout.flush()
            ctypes.CDLL(None).fflush(None)  # Mosaic prints through C's own buffer
            for stream, original in originals.items():
                os.dup2(original, stream)
                os.close(original)
        log.seek(0)
        return found, in_log(log.read())
