"""Several devices and several processes give the answer of one."""

import ast
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

from jaxml.cli.process import join_cluster
from jaxml.errors import InputError
from tests.training.reference import assert_same

SCRIPT = """
import sys, jax, numpy as np
out, devices, *cluster = sys.argv[1:]
jax.config.update("jax_num_cpu_devices", int(devices))
if cluster:
    address, process = cluster
    jax.distributed.initialize(
        address, 2, int(process), cluster_detection_method="deactivate", coordinator_bind_address=address
    )
    from jaxml.training.backend import devices  # the two machines are unlike, and must still plan alike
    devices.core_count = lambda: (1, 64)[int(process)]
    devices.memory_of = lambda device: (9e9, 7e9)[int(process)]
    machine = devices.describe(jax.devices())
    assert (machine.cores, machine.memory) == (1, 7e9)
import jaxml
from tests.training.reference import MODELS, Forced, problem

found, meshes = [], []
for memory, name, settings in [
    (1e12, "linear", {"learning_rate": [0.1, 9, 0.2, 0.3, 0.01]}),
    (8e3, "logistic", {"l2": [0.1, 1, 10], "optimizer": "lbfgs"}),
    (1e3, "network", {"learning_rate": [0.1, 0.2, 0.3], "batch_size": 50}),
]:
    settings["planner"] = Forced({"memory": memory})
    result = jaxml.train(MODELS[name], *problem(name, 173), validation=problem(name, 9), steps=7, **settings)
    found += jax.tree.leaves((result.params, result.history, result.validation_loss))
    meshes.append(result.execution.plan.mesh)
np.savez(out, *found)
print(meshes)
"""


def launch(out, *args):
    command = [sys.executable, "-c", SCRIPT, out, *map(str, args)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"JAX_PLATFORMS": "cpu"})


def finish(process, out):
    try:
        printed = process.communicate(timeout=120)[0]
    finally:
        process.kill()
    assert process.returncode == 0
    with np.load(out) as arrays:
        return list(arrays.values()), ast.literal_eval(printed.splitlines()[-1])


@pytest.fixture(scope="module")
def on_one_device(tmp_path_factory):
    out = tmp_path_factory.mktemp("one") / "result.npz"
    return finish(launch(out, 1), out)[0]


@pytest.mark.parametrize("count", [2, 4])
def test_several_devices(on_one_device, tmp_path, count):
    found, meshes = finish(launch(tmp_path / "result.npz", count), tmp_path / "result.npz")
    assert_same(found, on_one_device)
    assert meshes == [(count, 1), (count // 2, 2), (1, count)]


def test_two_processes(on_one_device, tmp_path, coordinator):
    outs = [tmp_path / f"{index}.npz" for index in range(2)]
    for process, out in zip([launch(out, 1, coordinator, index) for index, out in enumerate(outs)], outs, strict=True):
        found, meshes = finish(process, out)
        assert_same(found, on_one_device)
        assert meshes[0] == (2, 1)


class Joined(Exception):
    """Carries the keywords that JAX was to be started with."""


@pytest.fixture
def joining(monkeypatch):
    def initialize(*args, **keywords):
        raise Joined(keywords)

    def join(cluster, **environment):
        for name in ("SLURM_STEP_NODELIST", "JAX_COORDINATOR_BIND_ADDRESS"):
            monkeypatch.delenv(name, raising=False)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        with pytest.raises(Joined) as joined:
            join_cluster(cluster)
        return joined.value.args[0]

    monkeypatch.setattr(jax.distributed, "initialize", initialize)
    return join


def test_the_coordinator_listens_on_its_own_address_unless_it_is_given_another(joining):
    assert joining("node0:7000,2,0")["coordinator_bind_address"] == "node0:7000"
    given = joining("node0:7000,2,0", JAX_COORDINATOR_BIND_ADDRESS="127.0.0.1:7000")
    assert given["coordinator_bind_address"] == "127.0.0.1:7000"
    with pytest.raises(InputError, match="none of them is number 2"):
        joining("node0:7000,2,2")


def test_sbatch_alone_is_no_cluster(joining):
    of_sbatch = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "8", "SLURM_PROCID": "0", "SLURM_LOCALID": "0"}
    with pytest.raises(InputError, match="srun"):
        joining("slurm", **of_sbatch)
    assert joining("slurm", **of_sbatch, SLURM_STEP_NODELIST="node[0-1]") == {"cluster_detection_method": "slurm"}
