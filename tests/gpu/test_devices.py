"""What is learnt of a GPU from JAX."""

from types import SimpleNamespace

import jax
import pytest

from jaxml.training.backend.devices import describe


@pytest.mark.parametrize(
    ("version", "capability", "switch", "bfloat16", "kernels"),
    [
        ("PJRT C API\ncuda 13000", "9.0", "1", True, True),
        ("PJRT C API\ncuda 13000", "9.0", "", True, False),
        ("PJRT C API\ncuda 13000", "10.0", "1", True, False),
        ("PJRT C API\ncuda 12090", "7.5", "1", False, False),
        ("PJRT C API\nrocm 70000", "gfx942", "1", False, False),
    ],
)
def test_kernels_need_hopper_a_new_jax_and_the_switch(monkeypatch, version, capability, switch, bfloat16, kernels):
    monkeypatch.setenv("JAXML_GPU_KERNELS", switch)
    client = SimpleNamespace(platform_version=version)
    card = SimpleNamespace(platform="gpu", process_index=0, client=client, compute_capability=capability)
    card.memory_stats = lambda: {"bytes_limit": 6e10}
    machine = describe([card])
    assert (machine.bfloat16, machine.kernels) == (bfloat16, kernels and jax.__version_info__ >= (0, 11))
