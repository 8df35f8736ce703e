"""Show results to people: in the terminal, in a spreadsheet, as figures and as a page."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["plot"])  # matplotlib is slow to import
