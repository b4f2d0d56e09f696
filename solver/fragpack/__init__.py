"""Place GPU jobs on a cluster, down to the slot, so that what stays free is still useful."""

import lazy_loader

# The public names are in `__init__.pyi`. They load on first use, so that `fragpack --help` waits
# for neither pydantic nor NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
