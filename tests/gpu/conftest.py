"""Each test of a GPU path runs on a real GPU, if there is one, and on the CPU with the plan that a Hopper would get."""

from contextlib import contextmanager, nullcontext
from functools import partial

import jax
import pytest

from jaxml.precision import full_precision
from jaxml.training import loop
from jaxml.training.backend.driver import Driver
from jaxml.training.backend.gpu import resident
from jaxml.training.inputs import training_data
from jaxml.training.options import Options
from jaxml.training.settings import grids_for, stated
from tests.gpu.cards import H100
from tests.training.reference import Forced


class Gpu(Forced):
    """The planner to pass to `train`."""

    def __init__(self, real, monkeypatch):
        super().__init__()
        self.real, self.monkeypatch = real, monkeypatch
        self.device = jax.devices("gpu" if real else "cpu")[0]
        monkeypatch.setenv("JAXML_GPU_KERNELS", "0")
        monkeypatch.setattr(resident, "on_accelerator", lambda array: array.device == self.device)

    def gpus(self, required):
        return [self.device]

    def devices(self, wanted, *args):
        return super().devices("gpu", *args)

    def machine(self, chosen):
        return super().machine(chosen if self.real else [H100])

    def driver(self, model, X, y, validation=None, **settings):
        """All that `train` sets up before the first step."""
        data = training_data(model, X, y, None, validation, Options(planner=self))
        return Driver(data, *grids_for(data, stated(settings)))

    def lowered(self, *args, **settings):
        """The first burst."""
        driver, found = self.driver(*args, **settings), []

        def launch(function, static, runs, *rest):
            with full_precision():
                found.append(jax.jit(partial(function, *static)).lower(runs, *rest))
            raise InterruptedError

        self.monkeypatch.setattr(driver.backend.compiler, "launch", launch)
        with pytest.raises(InterruptedError):
            driver.advance(loop.chunk)
        return found[0]

    def force(self, **choices):
        self.choices |= choices

    def put(self, arrays):
        with jax.enable_x64(True):
            return jax.device_put(arrays, self.device)

    def with_kernels(self):
        """Other tests take XLA's paths. On the CPU, Pallas's interpreter runs the kernels."""
        self.monkeypatch.delenv("JAXML_GPU_KERNELS", raising=False)
        if self.real and not self.machine([self.device]).card.kernels:
            pytest.skip("the kernels need a Hopper GPU")
        return nullcontext() if self.real else self._interpreted()

    @contextmanager
    def _interpreted(self):
        from jax.experimental.pallas import mosaic_gpu

        # The interpreter is made of callbacks. They cannot be lowered for CUDA, and run on threads of their own.
        self.monkeypatch.setattr("jaxml.training.backend.gpu.mosaic.lowers", lambda *args: True)
        before = jax.config.jax_enable_x64
        jax.config.update("jax_enable_x64", True)
        try:
            with mosaic_gpu.force_gpu_interpret_mode():
                yield
        finally:
            jax.config.update("jax_enable_x64", before)


@pytest.fixture(params=["simulated", "real"])
def gpu(request, monkeypatch):
    if request.param == "real" and jax.default_backend() != "gpu":
        pytest.skip("needs a GPU")
    return Gpu(request.param == "real", monkeypatch)


@pytest.fixture
def simulated(monkeypatch):
    return Gpu(False, monkeypatch)
