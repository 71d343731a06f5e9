"""Turns the failures of IREE's runtime into our errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from amdaie_passes.errors import Error


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    try:
        yield
    except (IndexError, MemoryError, NotImplementedError, RuntimeError, ValueError) as error:
        raise Error(f"{what}: {_cause(str(error))}") from None


def _cause(status: str) -> str:
    """Gives IREE's message without its source position, its code and its stack."""
    line = status.strip().partition("\n")[0]
    cause = re.sub(r"^.*?\b[A-Z_]{6,}; ", "", line).split("; while ")[0].rstrip("; ")
    is_about_weights = re.search(r"parameter|provider", cause)
    return cause + ("; name the model's weights with --parameters" if is_about_weights else "")
