"""The models of Andrew Ng's Machine Learning course on JAX: run experiments, check gradients, sweep settings.

The public names are listed in __init__.pyi. They load on first use, so that importing jaxml costs nothing, sets no JAX
flag and touches no device.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
