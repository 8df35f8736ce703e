"""jaxml init, jaxml data fetch and jaxml info."""

import argparse
from pathlib import Path

import jaxml
from jaxml.errors import InputError


def configure_init(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where to put them; no file in it is replaced")


def init(args: argparse.Namespace) -> int:
    package = Path(jaxml.__file__).parent
    configs = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"  # wheel, checkout
    copies = {args.folder / file.relative_to(configs): file for file in sorted(configs.rglob("*.toml"))}
    new = [copy for copy in copies if not copy.exists()]
    try:
        for copy in new:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(copies[copy].read_bytes())
    except OSError as error:
        raise InputError(f"Cannot write to {args.folder}: {error.strerror}. Choose another folder.") from None
    kept = f", and kept {len(copies) - len(new)} that were there" if len(new) < len(copies) else ""
    print(f"Copied {len(new)} configs to {args.folder}{kept}. Try: jaxml sweep {args.folder / 'digits_network.toml'}")
    return 0


def configure_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["fetch"])
    parser.add_argument(
        "--to", type=Path, metavar="DIR", help="the folder (default: a per-user one that jaxml searches)"
    )


def fetch(args: argparse.Namespace) -> int:
    from jaxml import data

    print(f"The course's files are in {data.fetch(args.to)}")
    return 0


def configure_info(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--test", action="store_true", help="run each GPU path, and compare it with the CPU's float64")


def info(args: argparse.Namespace) -> int:
    import os
    import platform
    from importlib.metadata import version

    import jax

    from jaxml.compiling import store
    from jaxml.cores import core_count

    print(
        f"jaxml {jaxml.__version__}, on Python {platform.python_version()} ({platform.system()} {platform.machine()})"
    )
    print(", ".join(f"{name} {version(name)}" for name in ("jax", "jaxlib", "optax", "numpy")))
    print(f"Devices: {', '.join(f'{device} ({device.device_kind})' for device in jax.devices())}; {core_count()} cores")
    print(f"Compilation cache: {store.folder() or 'off'}")
    print(f"JAXML_DATA: {os.environ.get('JAXML_DATA') or 'not set'}")
    if not args.test:
        return 0
    from jaxml.cli import gpu_trial

    return gpu_trial.report()
