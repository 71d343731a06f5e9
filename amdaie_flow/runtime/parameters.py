"""Users name a weight archive as `FILE` or `SCOPE=FILE`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from amdaie_passes.errors import Error

_DEFAULT_SCOPES = ("", "model")
"""These are no scope, and the one that iree-turbine and iree-import-onnx write."""


@dataclass(frozen=True)
class Parameter:
    """A weight that the model takes from an archive."""

    scope: str
    key: str
    type: str
    """Messages give this as its shape and element type."""
    size: int
    """This counts bytes."""
    offset: int | None = None
    """If the weight is only a part of the archive's entry, it starts at this byte."""

    def __str__(self) -> str:
        return repr(self.key) + (f" of scope {self.scope!r}" if self.scope else "")


def scoped_archives(parameters: Sequence[str | Path]) -> Iterator[tuple[str, Path]]:
    for name in parameters:
        scope, separator, rest = str(name).partition("=")
        has_scope = bool(separator) and isinstance(name, str) and not Path(name).exists()
        path = Path(rest if has_scope else name)
        if not path.is_file():
            raise Error(f"cannot read the parameters in {path}: there is no such file")
        yield from ((each, path) for each in ([scope] if has_scope else _DEFAULT_SCOPES))
