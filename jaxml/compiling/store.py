"""Compiled programs on disk, so that a machine traces and compiles each of them once.

Whoever can write to this folder can run code as its user, so only a private per-user folder will do. Nothing here is
ever an error: a program that cannot be read or written is simply compiled again.
"""

import hashlib
import os
import pickle
import platform
import tempfile
import zlib
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from platformdirs import user_cache_path

MAX_BYTES = 256_000_000  # past this, the programs that were used longest ago are removed
_FLAGS_THAT_CHANGE_CODE = ("jax_default_prng_impl", "jax_threefry_partitionable", "jax_disable_most_optimizations")


def folder() -> Path | None:
    """Where programs are kept, or None if that is switched off or no private folder can be had."""
    if os.environ.get("JAXML_CACHE", "").lower() in ("0", "off"):
        return None
    path = user_cache_path("jaxml", appauthor=False) / "compiled"
    with suppress(OSError):
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = path.stat()
        if os.name == "nt" or (found.st_uid == os.getuid() and not found.st_mode & 0o022):
            return path
    return None


class Written(NamedTuple):
    """A compiled program as bytes, and the pytree structures of its arguments and its answer."""

    code: bytes
    trees: tuple

    @classmethod
    def of(cls, program: Any) -> Written | None:
        """None if JAX cannot write this program, as when it calls back into Python."""
        with suppress(Exception):
            if can_write():
                code, *trees = serialize(program)
                return cls(code, tuple(trees))
        return None

    def on(self, device: jax.Device) -> Any:
        """The program on any device of its kind, or None if XLA refuses it."""
        with suppress(Exception):
            takes, gives = self.trees
            return deserialize_and_load(self.code, takes, gives, backend=device.client, execution_devices=[device])
        return None


def load(key: str, device: jax.Device) -> Written | None:
    """What was saved under this key, if anything."""
    if (path := _file(key, device)) is None:
        return None
    try:
        written = Written(*pickle.loads(zlib.decompress(path.read_bytes())))  # zlib's checksum finds any damage first
    except Exception:  # the file is absent or damaged
        return None
    with suppress(OSError):
        path.touch()
    return written


def save(key: str, device: jax.Device, written: Written) -> None:
    if (path := _file(key, device)) is None:
        return
    with suppress(Exception):  # the disk is full, or a tree cannot be pickled
        content = zlib.compress(pickle.dumps(tuple(written)), 1)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(content)
        Path(draft.name).replace(path)
        _trim(path.parent)


def can_write() -> bool:
    """A program that has been read, from here or from JAX's own cache, cannot be written again whole."""
    return not jax.config.values["jax_compilation_cache_dir"]


def _trim(folder: Path) -> None:
    room = MAX_BYTES
    for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime):
        room -= entry.stat().st_size
        if room < 0:
            Path(entry).unlink(missing_ok=True)


def _file(key: str, device: jax.Device) -> Path | None:
    flags = [os.environ.get("XLA_FLAGS"), *(jax.config.values.get(flag) for flag in _FLAGS_THAT_CHANGE_CODE)]
    target = device.client.platform_version, device.device_kind, device.id
    name = hashlib.sha256(repr([key, target, flags, _installation()]).encode()).hexdigest()
    return (home := folder()) and home / name


@cache
def _installation() -> str:
    """The code that a program is traced from, and the processor that it is compiled for.

    Source files are known as Python's own cache knows them, by size and time, which is quicker than reading them.
    """
    import jaxlib

    optax = find_spec("optax")
    assert optax is not None and optax.origin is not None
    files = [Path(optax.origin)]  # it holds optax's version
    for home, folders, names in Path(__file__).parents[1].walk():
        folders[:] = [name for name in folders if name != "__pycache__"]
        files += [home / name for name in names if name.endswith(".py")]
    sources = sorted((str(file), (found := file.stat()).st_size, found.st_mtime_ns) for file in files)
    digest = hashlib.sha256(repr(sources).encode())
    processor = np.show_config("dicts")["SIMD Extensions"], platform.machine(), platform.node()
    return repr([digest.hexdigest(), jax.__version__, jaxlib.__version__, platform.python_version(), processor])
