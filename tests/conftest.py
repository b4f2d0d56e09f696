from fragpack.engine.kernels import wait_for


def pytest_sessionstart():
    """Compile the kernels first, so that no test depends on who happens to do it."""
    wait_for("annealing")
