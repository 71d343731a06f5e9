"""Opens weight archives, and holds them against what a model needs.

IREE checks no size: it would read a weight from the first bytes of a larger entry.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from iree import runtime as iree

from amdaie_flow.runtime.blob import Blob, repeated
from amdaie_flow.runtime.chain import Bytes
from amdaie_flow.runtime.iree_status import failing_as
from amdaie_flow.runtime.parameters import Parameter, scoped_archives
from amdaie_passes.errors import Error


class Archives:
    def __init__(self, names: Sequence[str | Path]) -> None:
        """Each name is `FILE` or `SCOPE=FILE`."""
        self._indexes: dict[str, iree.ParameterIndex] = defaultdict(iree.ParameterIndex)
        self._paths: dict[str, list[Path]] = defaultdict(list)
        self._entries: dict[tuple[str, str], tuple[Path, iree.ParameterIndexEntry]] = {}
        self._files: dict[Path, Blob] = {}
        for scope, path in scoped_archives(names):
            with failing_as(f"cannot read the parameters in {path}"):
                self._indexes[scope].load(str(path))
            self._paths[scope].append(path)
            if path not in self._files:
                self._files[path] = Blob.open(path)
            for key, entry in self._indexes[scope].items():
                self._entries.setdefault((scope, key), (path, entry))  # IREE too takes the first.

    def has_scope(self, scope: str) -> bool:
        return scope in self._paths

    def providers(self) -> list[iree.ParameterProvider]:
        return [index.create_provider(scope=scope) for scope, index in self._indexes.items()]

    def read(self, parameter: Parameter) -> Bytes:
        path, entry = self._entries[parameter.scope, parameter.key]
        if entry.is_splat:
            return repeated(bytes(entry.splat_pattern), parameter.size)
        start = entry.file_storage[1] + (parameter.offset or 0)
        return self._files[path].view(start, parameter.size)

    def check(self, parameters: Iterable[Parameter]) -> None:
        problems = [problem for each in parameters if (problem := self._problem(each))]
        if problems:
            others = f" ({len(problems) - 1} more weights do not fit)" if problems[1:] else ""
            raise Error(problems[0] + others)

    def _problem(self, parameter: Parameter) -> str | None:
        if not self.has_scope(parameter.scope):
            name = "FILE" if not self._paths or not parameter.scope else f"{parameter.scope}=FILE"
            return (
                f"the model needs the weight {parameter}; name its archive with --parameters {name}"
            )
        if (found := self._entries.get((parameter.scope, parameter.key))) is None:
            paths = " or ".join(map(str, self._paths[parameter.scope]))
            return f"the model needs the weight {parameter}, which is not in {paths}"
        path, entry = found
        needed = parameter.size + (parameter.offset or 0)
        if entry.length == needed or (entry.length > needed and parameter.offset is not None):
            return None
        return (
            f"the weight {parameter} has {entry.length:,} bytes in {path}, "
            f"but the model needs {needed:,} for {parameter.type}"
        )
