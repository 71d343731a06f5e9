"""Parse text into verified IR, in which every op knows where it was written."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import (
    DenseArrayBase,
    FileLineColLoc,
    IntAttr,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    UnrankedMemRefType,
    i32,
)
from xdsl.ir import Attribute, AttributeInvT, Block, Operation, SSAValue, TypeAttribute
from xdsl.parser import Parser, ParserState, UnresolvedOperand
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from amdaie_passes.diagnostics import describe_at
from amdaie_passes.errors import Error
from amdaie_passes.text.lexer import Lexer
from amdaie_passes.text.registry import context
from amdaie_passes.text.renames import (
    ADDED_OPERANDS,
    RENAMED_ATTRIBUTES,
    RENAMED_KEYWORDS,
    RENAMED_OPS,
)
from amdaie_passes.text.syntax import SYNTAX
from amdaie_passes.text.verifier import verify

# A memref, or a dialect's type around one, unless a string or an arrow could hide its closing `>`.
_SHAPED_TYPE = re.compile(r"(?:memref|![\w.]+)<(?:[^<>\"-]|<(?:[^<>\"-]|<[^<>\"-]*+>)*+>)*+>")


def parse(text: str, filename: str = "<input>") -> ModuleOp:
    """Raises `Error`, as `file:line:column: error: ...`, unless the text is valid IR."""
    module = _Parser(text.removeprefix("\ufeff"), filename).parse_file()
    verify(module)
    return module


class _Parser(Parser):
    def __init__(self, text: str, filename: str) -> None:
        super().__init__(context(), "", filename)
        self._input = Input(text, filename)
        self._filename = StringAttr(filename)
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._types: dict[str, TypeAttribute] = {}
        self._first_forward_use: dict[str, int] = {}
        self._op_name = ""

    def parse_file(self) -> ModuleOp:
        try:
            self._parser_state = ParserState(Lexer(self._input))
            return self._parse_top_level()
        except ParseError as error:
            raise self._error(error.span.start, error.msg) from None
        except RecursionError:
            raise self._error(self.pos, "the IR is nested too deeply") from None
        except Exception as error:  # xDSL's ops and attributes reject bad text in many ways.
            raise self._error(self.pos, str(error) or "malformed op or attribute") from error

    def _parse_top_level(self) -> ModuleOp:
        ops = []
        while (kind := self._current_token.kind) is not MLIRTokenKind.EOF:
            if kind in (MLIRTokenKind.HASH_IDENT, MLIRTokenKind.EXCLAMATION_IDENT):
                self._parse_alias_def()  # type: ignore[no-untyped-call]
            else:
                ops.append(self.parse_operation())
        for name in self.forward_ssa_references:
            self.raise_error(f"use of undefined value %{name}", self._first_forward_use[name])
        if len(ops) == 1 and isinstance(ops[0], ModuleOp):
            return ops[0]
        module = ModuleOp(ops)
        module.location = ops[0].location if ops else self._location(0)
        return module

    def parse_operation(self) -> Operation:
        names = self._parse_op_result_list()
        start = self.pos
        op = self._parse_after_results()
        # Diagnostics point into this file, whatever `loc(...)` says of the op's past.
        op.location = self._location(start)
        if names and (count := sum(size for _, size in names)) != len(op.results):
            self.raise_error(f"'{op.name}' has {len(op.results)} results, not {count}", start)
        results = iter(op.results)
        for name, size in names:
            self._register_ssa_definition(name.text[1:], [next(results) for _ in range(size)], name)
        return op

    def _parse_after_results(self) -> Operation:
        start = self.pos
        bare_name = self.parse_optional_identifier()
        name = bare_name or self.expect(self.parse_optional_str_literal, "expected an op")
        name = RENAMED_OPS.get(name, name)
        dialects = self._parser_state.dialect_stack
        if (op_type := self.ctx.get_optional_op(name, dialect_stack=dialects)) is None:
            self.raise_error(f"unknown op '{name}'", start)
        dialects.append(op_type.dialect_name())
        outer_name, self._op_name = self._op_name, op_type.name
        if bare_name:
            op = SYNTAX.get(op_type, op_type).parse(self)
            self.parse_optional_location()
        else:
            op = self._parse_generic_operation(op_type)
        self._op_name = outer_name
        dialects.pop()
        return op

    def parse_optional_keyword(self, keyword: str) -> str | None:
        token = self._current_token
        if token.kind is not MLIRTokenKind.BARE_IDENT:
            return None
        if keyword not in (text := token.text, RENAMED_KEYWORDS.get(text)):
            return None
        self._consume_token()
        return keyword

    def _parse_attribute_entry(self) -> tuple[str, Attribute]:
        name, value = super()._parse_attribute_entry()
        if name == "operandSegmentSizes" and isinstance(value, DenseArrayBase):
            sizes = list(value.get_values())
            if added := ADDED_OPERANDS.get((self._op_name, len(sizes))):
                for position in added:
                    sizes.insert(position, 0)
                value = DenseArrayBase.from_list(i32, sizes)
        return RENAMED_ATTRIBUTES.get((self._op_name, name), name), value

    def _parse_block(self) -> Block:
        if self._current_token.kind is not MLIRTokenKind.CARET_IDENT:
            self.raise_error("expected an op, a block or '}'")
        return super()._parse_block()

    def parse_optional_type(self) -> TypeAttribute | None:
        """Most of the text is a few long types said again and again, so each is parsed once."""
        match = _SHAPED_TYPE.match(self._input.content, self.pos)
        if match is None:
            return super().parse_optional_type()
        if (parsed := self._types.get(match[0])) is not None:
            self._resume_from(match.end())
        elif (parsed := super().parse_optional_type()) is not None:
            self._types[match[0]] = parsed
        return parsed

    def _parse_memref_attrs(self) -> MemRefType | UnrankedMemRefType:
        """As in MLIR, memory space 0 is the same as none."""
        parsed = super()._parse_memref_attrs()
        space = parsed.memory_space
        if (
            isinstance(parsed, MemRefType)
            and isinstance(space, IntegerAttr)
            and not space.value.data
        ):
            return MemRefType(parsed.element_type, parsed.shape, parsed.layout)
        return parsed

    def resolve_operand(
        self, operand: UnresolvedOperand, type: AttributeInvT
    ) -> SSAValue[AttributeInvT]:
        name = operand.operand_name
        if name not in self.ssa_values and name not in self.forward_ssa_references:
            self._first_forward_use[name] = operand.span.start
        return super().resolve_operand(operand, type)

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        super()._register_ssa_definition(name, values, span)
        if not name.isdigit():
            for value in values:
                value._name = name  # The public setter would cut %tile_0_2 down to %tile_0.

    def _parse_dialect_resource_handle(
        self, dialect_name: str, interface: OpAsmDialectInterface
    ) -> str:
        # xDSL would rename a `dense_resource` that any earlier parse in this process has seen.
        return self.parse_identifier()

    def _location(self, position: int) -> FileLineColLoc:
        line = bisect_right(self._line_starts, position)
        column = position - self._line_starts[line - 1] + 1
        return FileLineColLoc(self._filename, IntAttr(line), IntAttr(column))

    def _error(self, position: int, message: str) -> Error:
        return Error(describe_at(self._location(position), "error", message.strip()))
