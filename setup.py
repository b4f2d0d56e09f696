"""Compiles the core. Without a C compiler the install goes on, and the core runs interpreted."""

import os
import sys

from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = bool(os.environ.get("FRAGPACK_BOUNDS_CHECKS"))
# Contracted multiplications would round differently from the interpreter's.
FLAGS = [] if sys.platform == "win32" else ["-O0" if CHECKED else "-O3", "-g0", "-ffp-contract=off"]

extensions = cythonize(
    Extension(
        "fragpack_heuristics.core._compiled",
        ["heuristics/fragpack_heuristics/core/_compiled.pyx"],
        extra_compile_args=FLAGS,
        define_macros=[("FRAGPACK_CHECKED", str(int(CHECKED)))],
    ),
    build_dir="build/checked" if CHECKED else "build/fast",
    compiler_directives={
        "language_level": 3,
        "infer_types": True,
        "cdivision": True,
        "wraparound": False,
        "auto_pickle": False,
        "boundscheck": CHECKED,
        "initializedcheck": CHECKED,
        "legacy_implicit_noexcept": not CHECKED,
    },
)
for extension in extensions:
    extension.optional = True

setup(ext_modules=extensions, options={"build_ext": {"force": True}})
