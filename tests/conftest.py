from fragpack.engine.kernels import compile_kernels


def pytest_sessionstart():
    """Compile the kernels first, so that no test depends on who happens to do it."""
    compile_kernels()
