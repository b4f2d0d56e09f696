from functools import partial

import pytest

from slurm_records import import_records


@pytest.fixture
def read(tmp_path):
    return partial(import_records, tmp_path)
