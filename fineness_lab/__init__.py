"""Can I trust this number? Estimates, ledgers and reproducible runs for notebooks."""

import lazy_loader

from fineness_lab import opened as _opened

__version__ = "0.1.0"

# The public names are listed in __init__.pyi, where editors see them. Each loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_opened.watch()
