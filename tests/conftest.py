import os
import shlex
import socket
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import settings

jax.config.update("jax_numpy_rank_promotion", "raise")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Workers share the cores, and BLAS threads that spin while they wait for one slow a test up to tenfold."""
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(name, "1")


@pytest.fixture(scope="session")
def course_file():
    """The path of one of the course's files, which may not be redistributed; skips the test without it."""

    def find(name):
        path = Path(os.environ.get("JAXML_DATA", ""), name)
        if not path.is_file():
            pytest.skip(f"needs {name}: run `jaxml data fetch` and set JAXML_DATA to the folder that it prints")
        return path.resolve()

    return find


@pytest.fixture(scope="session")
def course(course_file):
    """X and y of one of the course's text files."""

    def load(name):
        table = np.loadtxt(course_file(f"{name}.txt"), delimiter=",")
        return table[:, :-1], table[:, -1]

    return load


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    """Tests keep their compiled programs out of the user's cache. The workers of one session share theirs."""
    base = tmp_path_factory.getbasetemp()
    monkeypatch.setenv("XDG_CACHE_HOME", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"))


@pytest.fixture
def compilations(monkeypatch):
    """Every compilation by XLA from now on, with no stored program to spare one."""
    monkeypatch.setenv("JAXML_CACHE", "off")
    seen = []

    def listen(event, seconds, **_):
        seen.extend([event] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """A current folder with only churn.csv: an identifier, two numbers, a category, a gap and a yes/no target."""
    rng = np.random.default_rng(0)
    age, spend, plan = rng.integers(18, 80, 120), rng.lognormal(3, 1, 120), rng.choice(["basic", "plus", "pro"], 120)
    churned = (age - 45) / 15 - (plan == "pro") + rng.logistic(size=120) > 0
    lines = [f"c{i},{age[i]},{spend[i]:.2f},{plan[i]},{'yes' if churned[i] else 'no'}" for i in range(120)]
    lines[5] = lines[5].replace(f",{age[5]},", ",?,")
    (tmp_path / "churn.csv").write_text("\n".join(["customer,age,spend,plan,churned", *lines]) + "\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def command(workspace, capsys):
    """Run a command line in this process, and give its status, standard output and standard error."""

    def run(line):
        from jaxml.cli import main

        status = main(shlex.split(line))
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def coordinator(monkeypatch):
    """A free loopback address at which two processes can meet."""
    if not socket.gethostbyname(socket.gethostname()).startswith("127."):
        pytest.skip("JAX's CPU collectives listen on the host's own name, which is not a loopback address here")
    for name in [name for name in os.environ if "proxy" in name.lower()]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"
