"""The functions that cores call: each stands once in the module, however many kernels want it."""

from collections.abc import Hashable

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Operation, Region
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.equivalence import fingerprint


class Library:
    def __init__(self, module: ModuleOp) -> None:
        functions = [op for op in module.ops if isinstance(op, func.FuncOp)]
        private = [op for op in functions if op.sym_visibility == StringAttr("private")]
        self._names = {op.sym_name.data for op in functions}
        self._by_body: dict[Hashable, func.FuncOp] = {fingerprint(op.body): op for op in private}

    def function(self, stem: str, body: Block, before: Operation) -> func.FuncOp:
        """The function with this body, which is added unless it is there already."""
        body.add_op(func.ReturnOp())
        region = Region(body)
        key = fingerprint(region)
        if key not in self._by_body:
            numbered = (f"{stem}_{number}" for number in range(len(self._names) + 1))
            name = next(name for name in numbered if name not in self._names)
            self._names.add(name)
            self._by_body[key] = func.FuncOp(name, (body.arg_types, ()), region, "private")
            Rewriter.insert_op(self._by_body[key], InsertPoint.before(before))
        return self._by_body[key]
