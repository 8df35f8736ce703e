"""jaxml info --test, and the notebook that runs it."""

import json
import os
import re
from pathlib import Path

import jax
import pytest

from jaxml.cli import gpu_trial
from jaxml.cli.gpu_cases import CASES
from jaxml.training.backend.gpu.backend import InBursts

TINY = CASES[0]._replace(shape=(20, 2), settings={"learning_rate": [0.1, 1], "steps": 5})


def verdicts(printed):
    return re.findall(r" float\d\d +(ok|FAILED) ", printed)


def test_a_card_that_works_passes(gpu, capsys, monkeypatch):
    monkeypatch.setenv("JAXML_GPU_KERNELS", "off")
    gpu.force(unroll=1)
    assert gpu_trial.report([TINY._replace(dtype="float32")], gpu) == 0
    printed = capsys.readouterr().out
    assert verdicts(printed) == ["ok"]
    assert "multiply-and-sum" in printed and "Every path works" in printed
    assert os.environ["JAXML_GPU_KERNELS"] == "off"


@pytest.mark.parametrize("factor", [1 + 1e-7, float("nan"), None], ids=["slightly wrong", "NaN", "raises"])
def test_a_card_that_does_not_fails_and_every_case_is_still_run(simulated, capsys, factor):
    class Faulty(InBursts):
        def advance(self, *args):
            if factor is None:
                raise jax.errors.JaxRuntimeError("INTERNAL: no kernel image")
            return [(runs, trace._replace(cost=trace.cost * factor)) for runs, trace in super().advance(*args)]

    simulated.backend = lambda plan: Faulty
    simulated.force(unroll=1)
    assert gpu_trial.report([TINY, TINY], simulated) == 1
    printed = capsys.readouterr().out
    assert verdicts(printed) == ["FAILED", "FAILED"]
    assert ("no kernel image" in printed) == (factor is None)


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="needs a machine with no GPU")
def test_without_a_card_the_command_says_why(command):
    status, _, message = command("info --test")
    assert (status, "JAX finds no GPU here. It says: " in message) == (2, True)


def test_the_notebooks_sweep_runs(monkeypatch):
    """On the CPU, and with fewer steps. The cells before it install jaxml and run the command."""
    import jaxml

    cells = json.loads((Path(__file__).parents[2] / "notebooks" / "gpu.ipynb").read_text(encoding="utf-8"))["cells"]
    *setting_up, sweep = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    assert any("jaxml info --test" in cell for cell in setting_up)
    train, names = jaxml.train, {}
    monkeypatch.setattr(jaxml, "train", lambda *args, **given: train(*args, **given | {"device": "cpu", "steps": 20}))
    exec(sweep, names)
    assert names["result"].best.validation_loss < 1
