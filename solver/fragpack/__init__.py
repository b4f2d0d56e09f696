"""Place GPU jobs on a cluster, down to the slot, so that what stays free is still useful."""

from importlib import import_module
from typing import TYPE_CHECKING

# Names load on first use, so that `fragpack --help` waits for neither pydantic nor NumPy.
_EXPORTS = {
    "model": "Group InputError InputWarning Instance Job Machine Placement Plan Progress "
    "RunningJob Weights WorkloadType",
    "checker": "check fragmentation",
    "formats.native": "load load_plan save",
    "engine.solve": "solve",
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'fragpack' has no attribute {name!r}")
        return getattr(import_module(f"fragpack.{_MODULE_OF[name]}"), name)
