"""The packages that only some uses need, each of which an extra installs."""

from importlib.util import find_spec

from amdaie_passes.errors import Error

_PACKAGES = {"torch": ("torch", "xxhash"), "generate": ("torch", "transformers")}


def require(extra: str, purpose: str) -> None:
    if missing := [name for name in _PACKAGES[extra] if find_spec(name) is None]:
        raise Error(
            f"{purpose} needs {' and '.join(missing)}; "
            f"run `pip install '.[{extra}]'` in your clone of amdaie-flow"
        )
