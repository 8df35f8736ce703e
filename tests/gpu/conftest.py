"""Each test of a GPU path runs on a real GPU, if there is one, and on the CPU with the plan that a Hopper would get."""

from contextlib import contextmanager, nullcontext

import jax
import pytest

from jaxml.training.backend.gpu import resident
from jaxml.training.backend.plan import Machine
from tests.training.reference import Forced


class Gpu(Forced):
    """The planner to pass to `train`."""

    def __init__(self, real, monkeypatch):
        super().__init__()
        self.real, self.monkeypatch = real, monkeypatch
        self.device = jax.devices("gpu" if real else "cpu")[0]
        self.kernels = False
        monkeypatch.delenv("JAXML_GPU_KERNELS", raising=False)
        monkeypatch.setattr(resident, "on_accelerator", lambda array: array.device == self.device)

    def devices(self, *args):
        return [self.device]

    def machine(self, chosen):
        return super().machine(chosen) if self.real else Machine("gpu", 1, 2, 6e10, True, self.kernels)

    def force(self, **choices):
        self.choices |= choices

    def put(self, arrays):
        with jax.enable_x64(True):
            return jax.device_put(arrays, self.device)

    def with_kernels(self):
        """Opt in. On the CPU, Pallas's interpreter runs them."""
        if jax.__version_info__ < (0, 11):
            pytest.skip("the kernels need JAX 0.11")
        self.kernels = True
        self.monkeypatch.setenv("JAXML_GPU_KERNELS", "1")
        if self.real and not self.machine([self.device]).kernels:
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
