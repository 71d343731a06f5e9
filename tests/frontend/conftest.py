from functools import cache
from pathlib import Path

import pytest

from tests.frontend.numpy_npu import Model


@pytest.fixture(scope="session")
def program():
    """A file of programs/, compiled once for all its functions."""
    return cache(lambda name: Model(Path(__file__).parent / "programs" / f"{name}.mlir"))
