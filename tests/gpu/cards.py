"""Stand-ins for JAX's devices, with the attributes that its CUDA plugin gives them."""

from types import SimpleNamespace


def device(name, capability, multiprocessors, memory, stats=None):
    return SimpleNamespace(
        platform="gpu",
        process_index=0,
        device_kind=name,
        compute_capability=capability,
        core_count=multiprocessors,
        device_memory_bytes_limit=memory,
        memory_stats=lambda: stats,
    )


H100 = device("NVIDIA H100 80GB HBM3", "9.0", 132, 84.9e9)
T4 = device("Tesla T4", "7.5", 40, 15.6e9)
RTX_3060 = device("NVIDIA GeForce RTX 3060", "8.6", 28, 12.5e9)
