"""IR to text as MLIR prints it, so that tests written for MLIR's tools can read ours."""

from collections import Counter
from functools import lru_cache
from io import StringIO

from xdsl.dialects.builtin import AffineMapAttr, MemRefType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove

from amdaie_passes.dialects.hal import ExecutableTargetAttr
from amdaie_passes.text.affine import map_text
from amdaie_passes.text.syntax import SYNTAX


def to_text(op: Operation, *, generic: bool = False) -> str:
    """Print the aliases that `op` uses, then `op`. `generic` is MLIR's `"name"(operands)` form."""
    body = StringIO()
    printer = _Printer(body, generic)
    printer.print_op(op)
    return f"{''.join(printer.alias_definitions)}{body.getvalue()}\n"


class _Printer(Printer):
    def __init__(self, stream: StringIO, generic: bool) -> None:
        super().__init__(stream, print_generic_format=generic)
        self.alias_definitions: list[str] = []
        self._aliases: dict[str, str] = {}
        self._alias_counts: Counter[str] = Counter()

    def print_op(self, op: Operation) -> None:
        self._print_results(op)
        if isolated := op.has_trait(IsolatedFromAbove):
            self.enter_scope()
        syntax = SYNTAX.get(type(op))
        if self.print_generic_format or (syntax is None and type(op).print is Operation.print):
            self.print_string(f'"{op.name}"')
            self.print_op_with_default_format(op)
        else:
            self.print_string(_short_name(op))
            if syntax is None:
                op.print(self)
            else:
                syntax.print(self, op)
        if isolated:
            self.exit_scope()

    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, AffineMapAttr):
            self._print_alias("map", map_text(attribute.data))
        elif isinstance(attribute, ExecutableTargetAttr):
            self._print_alias("executable_target", str(attribute))
        elif isinstance(attribute, MemRefType):
            self.print_string(_memref_text(attribute))
        else:
            super().print_attribute(attribute)

    def _print_alias(self, stem: str, definition: str) -> None:
        if definition not in self._aliases:
            self._aliases[definition] = alias = f"#{stem}{self._alias_counts[stem] or ''}"
            self._alias_counts[stem] += 1
            self.alias_definitions.append(f"{alias} = {definition}\n")
        self.print_string(self._aliases[definition])

    def print_ssa_value(self, value: SSAValue) -> str:
        # xDSL would give the second `a` the name `a_1` even if a value is already called that.
        if value not in self._ssa_values and (hint := value.name_hint):
            name, taken = hint, self.ssa_names
            while name in taken:
                taken[hint] += 1
                name = f"{hint}_{taken[hint]}"
            taken[name] = 0
            self._ssa_values[value] = name
        return super().print_ssa_value(value)


@lru_cache(maxsize=1024)
def _memref_text(memref: MemRefType) -> str:
    """MLIR leaves out the type of a memory space that is an i64."""
    return str(memref).replace(" : i64>", ">")


def _short_name(op: Operation) -> str:
    if isinstance(op, ModuleOp):
        return "module"
    return op.name.removeprefix("func.") if isinstance(op.parent_op(), FuncOp) else op.name
