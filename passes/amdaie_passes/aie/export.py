"""Export one kernel as a module that AMD's tools accept, and that we can compile again.

mlir-aie does not know linalg, so the cores' functions become declarations. Each carries its own
definition as text, in an attribute that mlir-aie ignores and `RestoreFunctions` reads. Nor
does it allow a `memref.alloca` directly in a core, so each core's ops go into an allocation scope.
"""

from xdsl.context import Context
from xdsl.dialects import func, memref
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Region
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import aie
from amdaie_passes.editing import ops_in
from amdaie_passes.text import parse, to_text

_DEFINITION = "amdaie.definition"


def export(sequence: aie.RuntimeSequenceOp) -> ModuleOp:
    device = aie.DeviceOp.around(sequence).clone()
    device.sym_name = StringAttr("main")
    for other in ops_in(device, aie.RuntimeSequenceOp):
        if other.sym_name != sequence.sym_name:
            Rewriter.erase_op(other)
    for function in ops_in(device, func.FuncOp):
        if not function.is_declaration:
            name, signature = function.sym_name.data, function.function_type
            declaration = func.FuncOp(name, signature, Region(), "private")
            declaration.attributes[_DEFINITION] = StringAttr(to_text(ModuleOp([function.clone()])))
            Rewriter.replace_op(function, declaration)
    for core in device.ops_of(aie.CoreOp):
        _open_scope(core.body.blocks[0])
    return ModuleOp([device])


def _open_scope(body: Block) -> None:
    *ops, end = body.ops
    if any(isinstance(op, memref.AllocaOp) for op in ops):
        scope = Block([*map(body.detach_op, ops), memref.AllocaScopeReturnOp.create()])
        body.insert_op_before(memref.AllocaScopeOp.create(regions=[Region(scope)]), end)


class RestoreFunctions(ModulePass):
    name = "amdaie-restore-functions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for scope in ops_in(op, memref.AllocaScopeOp):
            if isinstance(scope.parent_op(), aie.CoreOp) and not scope.results:
                Rewriter.erase_op(list(scope.scope.ops)[-1])
                Rewriter.inline_block(scope.scope.block, InsertPoint.before(scope))
                Rewriter.erase_op(scope)
        for declaration in ops_in(op, func.FuncOp):
            if isinstance(text := declaration.attributes.get(_DEFINITION), StringAttr):
                match ops_in(parse(text.data, _DEFINITION), func.FuncOp):
                    case [function] if function.function_type == declaration.function_type:
                        function.detach()
                        Rewriter.replace_op(declaration, function)
                    case _:
                        raise OpError(declaration, f"its {_DEFINITION} does not define it")
