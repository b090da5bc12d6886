"""Deformable-model segmentation of medical images.

The public names are listed in ``__init__.pyi`` and load on first use, so that the command line starts fast.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.2.0"
