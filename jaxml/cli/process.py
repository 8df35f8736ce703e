"""Settings that are right for a process that is only jaxml. The library never makes them."""

import atexit
import gc
import io
import os
import sys
from typing import NoReturn

from jaxml.errors import InputError


def prepare() -> None:
    """Call before NumPy and JAX are imported."""
    gc.set_threshold(200_000, 50, 100)  # imports make many objects and no garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # Idle BLAS threads spin for 2ⁿ cycles. By default that is a tenth of a second, on cores that jaxml's threads need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    os.environ.pop("MPLBACKEND", None)  # a command only writes files, and a notebook's backend may not be installed


def join_cluster(cluster: str) -> None:
    """`cluster` is "slurm", or HOST:PORT,PROCESSES,INDEX, where HOST is process 0's."""
    import jax

    address, *numbers = cluster.split(",")
    if cluster == "slurm":
        if "SLURM_STEP_NODELIST" not in os.environ:  # sbatch sets the job's variables too, but only srun sets a step's
            raise InputError("--cluster slurm needs to be started by srun, even inside an sbatch script.")
        jax.distributed.initialize(cluster_detection_method="slurm")
    elif ":" in address and len(numbers) == 2 and all(map(str.isdecimal, numbers)):
        processes, index = map(int, numbers)
        if index >= processes:
            raise InputError(f"--cluster numbers its {processes} processes from 0, so none of them is number {index}.")
        listen_on = os.environ.get("JAX_COORDINATOR_BIND_ADDRESS") or address  # JAX's default is every interface
        jax.distributed.initialize(
            address, processes, index, cluster_detection_method="deactivate", coordinator_bind_address=listen_on
        )
    else:
        raise InputError(f"--cluster is slurm, or HOST:PORT,PROCESSES,INDEX as in node0:7000,2,0; not {cluster!r}.")
    # JAX's CPU collectives print to standard output, which is for the result. Only Python keeps it.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors)
    os.dup2(2, 1)


def leave(status: int) -> NoReturn:
    """Exit without taking the interpreter apart, which with JAX loaded takes as long as a small run."""
    sys.stderr.flush()
    atexit._run_exitfuncs()
    os._exit(status)
