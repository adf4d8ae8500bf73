"""Measure the lower limb from images.

Every public name is importable from here. Each loads on first use, so the import is quick.
"""

import lazy_loader

from limbscope.core.version import VERSION

__version__ = VERSION

# The names are listed once, in __init__.pyi, where type checkers read them too.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
