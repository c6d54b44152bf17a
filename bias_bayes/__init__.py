"""Infer an object's fixation regions from a few images, and recognize it with them."""

from importlib.metadata import version

import lazy_loader

# The names of __init__.pyi are imported on first use, so reading files loads no JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = version(__name__)
