"""This part of IREE's `hal` dialect names a target and binds a kernel's buffers."""

from collections.abc import Mapping
from typing import cast

from xdsl.dialects.builtin import (
    DictionaryAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    StringAttr,
    i32,
)
from xdsl.ir import Attribute, Dialect, Operation, ParametrizedAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoMemoryEffect

from amdaie_passes.diagnostics import OpError
from amdaie_passes.errors import Error
from amdaie_passes.target import Target, target_named


@irdl_attr_definition
class ExecutableTargetAttr(ParametrizedAttribute):
    """It reads `#hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>`

    A module carries it under the attribute's own name.
    """

    name = "hal.executable.target"

    backend: StringAttr
    format: StringAttr
    config: DictionaryAttr


@irdl_custom_directive
class _Flags(CustomDirective):
    """One flag is written as a keyword, and several as a string."""

    flags: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        flags = parser.expect(parser.parse_optional_identifier_or_str_literal, "expected flags")
        self.flags.set(state, StringAttr(flags))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        printer.print_identifier_or_string_literal(cast(StringAttr, self.flags.get(op)).data)

    def is_present(self, op: IRDLOperation) -> bool:
        return self.flags.get(op) is not None

    def is_anchorable(self) -> bool:
        return True


@irdl_op_definition
class InterfaceBindingSubspanOp(IRDLOperation):
    """This is a kernel's buffer number `binding`, from the byte `offset` on."""

    name = "hal.interface.binding.subspan"

    offset = opt_operand_def(IndexType)
    layout = prop_def()
    binding = prop_def(IntegerAttr[IndexType])
    alignment = opt_prop_def(IntegerAttr[IndexType])
    flags = opt_prop_def(StringAttr)
    result = result_def(MemRefType)

    traits = traits_def(NoMemoryEffect())
    assembly_format = (
        "`layout` `(` $layout `)` `binding` `(` $binding `)` (`alignment` `(` $alignment^ `)`)?"
        " (`offset` `(` $offset^ `)`)? (`flags` `(` custom<_Flags>($flags)^ `)`)?"
        " attr-dict `:` type($result)"
    )
    custom_directives = (_Flags,)


def executable_target(target_name: str, **config: int | str) -> ExecutableTargetAttr:
    entries = {
        key: StringAttr(value) if isinstance(value, str) else IntegerAttr(value, i32)
        for key, value in sorted({**config, "target_device": target_name}.items())
    }
    return ExecutableTargetAttr(
        StringAttr("amd-aie"), StringAttr("amdaie-pdi-fb"), DictionaryAttr(entries)
    )


def target_config(op: Operation) -> Mapping[str, Attribute]:
    """Return the configuration of the nearest target on or around `op`; empty if there is none."""
    holder: Operation | None = op
    while holder is not None:
        target = holder.attributes.get(ExecutableTargetAttr.name)
        if isinstance(target, ExecutableTargetAttr):
            return target.config.data
        holder = holder.parent_op()
    return {}


def target_of(op: Operation) -> Target:
    device = target_config(op).get("target_device")
    if not isinstance(device, StringAttr):
        raise OpError(
            op,
            "No AMDAIEDevice found in the target attribute configuration: "
            "the module needs a hal.executable.target with a target_device",
        )
    try:
        return target_named(device.data)
    except Error as error:
        raise OpError(op, str(error)) from None


HAL = Dialect("hal", [InterfaceBindingSubspanOp], [ExecutableTargetAttr])
