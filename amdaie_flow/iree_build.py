"""An action for `iree.build` pipelines: `compile_for_npu` in the place of its `compile`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from iree.build.executor import (
    ActionConcurrency,
    BuildAction,
    BuildContext,
    BuildFile,
    FileNamespace,
)

import amdaie_flow

__all__ = ["compile_for_npu"]


def compile_for_npu(
    *, name: str, source: BuildFile | str | Path, target: str, **options: Any
) -> BuildFile:
    """Add the step that makes `{name}_{target}.vmfb`, and return that file.

    `source` is a file of the pipeline, the name of one, or the `Path` of a file outside it.
    `options` are those of `amdaie_flow.compile`.
    """
    context = BuildContext.current()
    model = source if isinstance(source, Path) else context.file(source)
    module = context.allocate_file(f"{name}_{target}.vmfb", namespace=FileNamespace.BIN)
    module.deps.add(_CompileAction(model, module, {"target": target, **options}))
    return module


class _CompileAction(BuildAction):  # type: ignore[misc]  # iree.build has no types.
    def __init__(self, model: BuildFile | Path, module: BuildFile, options: dict[str, Any]) -> None:
        super().__init__(
            desc=f"Compiling {module.path} for the NPU",
            executor=module.executor,
            concurrency=ActionConcurrency.PROCESS,  # The passes are Python: threads take turns.
            deps=None if isinstance(model, Path) else {model},
        )
        self._model, self._module, self._options = model, module, options

    def _remotable_thunk(self) -> Callable[[], None]:
        model = self._model if isinstance(self._model, Path) else self._model.get_fs_path()
        return partial(_compile, model, self._module.get_fs_path(), self._options)


def _compile(model: Path, module: Path, options: dict[str, Any]) -> None:
    try:
        amdaie_flow.compile(model, **options).save(module)
    except amdaie_flow.Error as error:
        raise amdaie_flow.Error(str(error)) from None  # A subclass may not survive pickling.
