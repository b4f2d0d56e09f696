import os
import signal

import pytest

from fragpack.engine.run import RAISE_FAULTS

# Users get a warning and a worse plan for a search that fails, a refused layout or a dropped
# bound. Here each raises, also in the processes that a test starts.
os.environ[RAISE_FAULTS] = "1"
# A shell starts a background job with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def tolerating_faults(monkeypatch):
    """For tests of what users get when something fails."""
    monkeypatch.delenv(RAISE_FAULTS)
