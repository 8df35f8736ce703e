"""Where and how the loop runs. A backend advances some runs by some rounds, and changes nothing that they compute."""

from jaxml.training.backend.gpu.resident import kept_on_device

__all__ = ["kept_on_device"]
