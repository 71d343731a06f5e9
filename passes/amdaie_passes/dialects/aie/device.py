"""These ops declare a device, its tiles, and the buffers and locks that they hold."""

from collections.abc import Iterable, Iterator
from typing import Self, TypeVar

from xdsl.dialects.builtin import (
    I32,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    SymbolNameConstraint,
    TensorType,
)
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    HasParent,
    IsolatedFromAbove,
    IsTerminator,
    NoTerminator,
    OptionalSymbolOpInterface,
    SymbolOpInterface,
    SymbolTable,
)
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.aie.attributes import (
    LockAction,
    LockActionAttr,
    PacketInfoAttr,
    int32,
    optional_int32,
)
from amdaie_passes.dialects.aie.syntax import (
    print_attributes,
    refuse_unknown_attributes,
    take_properties,
)
from amdaie_passes.dialects.elements import element_bytes, total_bytes
from amdaie_passes.errors import Error
from amdaie_passes.target import Target, Tile, target_named

_Op = TypeVar("_Op", bound=Operation)


def defined_by(value: SSAValue, kind: type[_Op]) -> _Op:
    """Return the op behind an operand. Verifiers call this, so passes may rely on it."""
    if not isinstance(value.owner, kind):
        raise VerifyException(f"expected an operand that is the result of {kind.name}")
    return value.owner


@irdl_op_definition
class DeviceOp(IRDLOperation):
    """This is one configuration of the array, and the runtime sequences that drive it."""

    name = "aie.device"

    device = prop_def(StringAttr)
    sym_name = prop_def(SymbolNameConstraint())
    body = region_def("single_block")

    traits = traits_def(IsolatedFromAbove(), NoTerminator(), SymbolOpInterface(), SymbolTable())

    def __init__(self, target: Target, ops: Iterable[Operation] = (), name: str = "main") -> None:
        super().__init__(
            properties={"device": StringAttr(target.name), "sym_name": StringAttr(name)},
            regions=[Region(Block(list(ops)))],
        )

    @staticmethod
    def around(op: Operation) -> "DeviceOp":
        parent = op.parent_op()
        while parent is not None and not isinstance(parent, DeviceOp):
            parent = parent.parent_op()
        if parent is None:
            raise OpError(op, f"{op.name} must be inside an aie.device")
        return parent

    @property
    def target(self) -> Target:
        try:
            return target_named(self.device.data)
        except Error as error:
            raise OpError(self, str(error)) from None

    def ops_of(self, kind: type[_Op]) -> Iterator[_Op]:
        return (op for op in self.body.block.ops if isinstance(op, kind))

    def tile_at(self, position: Tile) -> "TileOp":
        """Return the op for a tile, which is added if the device has none yet."""
        for tile in self.ops_of(TileOp):
            if tile.position == position:
                return tile
        self.body.block.add_op(tile := TileOp(position))
        return tile

    def verify_(self) -> None:
        seen: set[tuple[str, Tile]] = set()
        for op in self.body.block.ops:
            if isinstance(op, TileOp) or (isinstance(op, TileElement) and op.regions):
                if (op.name, op.position) in seen:
                    raise VerifyException(f"there is more than one {op.name} at {op.position}")
                seen.add((op.name, op.position))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            device = StringAttr(parser.parse_identifier())
        name = parser.parse_optional_symbol_name() or StringAttr("main")
        body = parser.parse_region(arguments=())
        return cls.create(
            properties={"device": device, "sym_name": name},
            regions=[body],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(f"({self.device.data}) ")
        if self.sym_name.data != "main":
            printer.print_symbol_name(self.sym_name)
            printer.print_string(" ")
        printer.print_region(self.body, print_empty_block=False)
        printer.print_op_attributes(self.attributes)


def devices_in(module: ModuleOp) -> Iterator[DeviceOp]:
    """List the device's own ops of a kind. A walk would visit every op of every core."""
    for op in module.ops:
        if isinstance(op, DeviceOp):
            yield op
        elif isinstance(op, ModuleOp):
            yield from devices_in(op)


@irdl_op_definition
class EndOp(IRDLOperation):
    name = "aie.end"

    traits = traits_def(IsTerminator())
    assembly_format = "attr-dict"


@irdl_op_definition
class TileOp(IRDLOperation):
    name = "aie.tile"

    col = prop_def(IntegerAttr[I32])
    row = prop_def(IntegerAttr[I32])
    controller_id = opt_prop_def(PacketInfoAttr)
    """This is the header of the completion tokens that this tile sends."""
    result = result_def(IndexType)

    traits = traits_def(HasParent(DeviceOp))
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "`(` $col `,` $row `)` attr-dict"

    def __init__(self, position: Tile) -> None:
        super().__init__(
            properties={"col": int32(position.column), "row": int32(position.row)},
            result_types=[IndexType()],
        )
        # xDSL takes a trailing `_<number>` for its own suffix, and drops it.
        self.result.name_hint = f"tile_c{position.column}r{position.row}"

    @property
    def position(self) -> Tile:
        return Tile(self.col.value.data, self.row.value.data)


class TileElement(IRDLOperation):
    """These ops belong to one tile."""

    tile = operand_def(IndexType)

    @property
    def position(self) -> Tile:
        return defined_by(self.tile, TileOp).position

    def verify_(self) -> None:
        refuse_unknown_attributes(self)
        defined_by(self.tile, TileOp)


@irdl_op_definition
class BufferOp(TileElement):
    """This is memory of a tile. `address` counts bytes from the start of that memory."""

    name = "aie.buffer"

    address = opt_prop_def(IntegerAttr[I32])
    mem_bank = opt_prop_def(IntegerAttr[I32])
    sym_name = opt_prop_def(StringAttr)
    initial_value = opt_prop_def(DenseIntOrFPElementsAttr)
    result = result_def(MemRefType)

    traits = traits_def(HasParent(DeviceOp), OptionalSymbolOpInterface())

    def __init__(
        self,
        tile: SSAValue | Operation,
        memref: MemRefType,
        name: str,
        initial_value: DenseIntOrFPElementsAttr | None = None,
    ) -> None:
        super().__init__(
            operands=[tile],
            properties={"sym_name": StringAttr(name), "initial_value": initial_value},
            result_types=[memref],
        )
        self.result.name_hint = name

    @property
    def size_bytes(self) -> int:
        return total_bytes(self.result.type)

    def verify_(self) -> None:
        TileElement.verify_(self)
        element_bytes(self.result.type)
        if not self.result.type.has_static_shape():
            raise VerifyException("a buffer needs a static shape")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            tile = parser.parse_operand(IndexType())
        attributes = parser.parse_optional_attr_dict()
        properties = take_properties(attributes, ("address", "mem_bank", "sym_name"))
        parser.parse_punctuation(":")
        memref = parser.parse_type()
        if not isinstance(memref, MemRefType):
            parser.raise_error("expected a memref type")
        if parser.parse_optional_punctuation("="):
            parser.parse_keyword("dense")
            properties["initial_value"] = parser.parse_dense_int_or_fp_elements_attr(
                TensorType(memref.element_type, memref.get_shape())
            )
        return cls.create(
            operands=[tile], properties=properties, attributes=attributes, result_types=[memref]
        )

    def print(self, printer: Printer) -> None:
        printer.print_operands([self.tile])
        print_attributes(printer, self, but=["initial_value"])
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)
        if self.initial_value is not None:
            printer.print_string(" = ")
            self.initial_value.print_without_type(printer)


@irdl_op_definition
class LockOp(TileElement):
    """This is a counting semaphore of a tile."""

    name = "aie.lock"

    lock_id = opt_prop_def(IntegerAttr[I32], prop_name="lockID")
    init = opt_prop_def(IntegerAttr[I32])
    sym_name = opt_prop_def(StringAttr)
    result = result_def(IndexType)

    traits = traits_def(HasParent(DeviceOp))
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "`(` $tile (`,` $lockID^)? `)` attr-dict"

    def __init__(
        self,
        tile: SSAValue | Operation,
        init: int = 0,
        name: str | None = None,
        lock_id: int | None = None,
    ) -> None:
        super().__init__(
            operands=[tile],
            properties={
                "lockID": optional_int32(lock_id),
                "init": int32(init),
                "sym_name": None if name is None else StringAttr(name),
            },
            result_types=[IndexType()],
        )
        self.result.name_hint = name


@irdl_op_definition
class UseLockOp(IRDLOperation):
    name = "aie.use_lock"

    lock = operand_def(IndexType)
    action = prop_def(LockActionAttr)
    value = opt_prop_def(IntegerAttr[I32])

    assembly_format = "`(` $lock `,` $action (`,` $value^)? `)` attr-dict"

    def __init__(self, lock: SSAValue | Operation, action: LockAction, amount: int = 1) -> None:
        super().__init__(
            operands=[lock], properties={"action": LockActionAttr(action), "value": int32(amount)}
        )

    def verify_(self) -> None:
        refuse_unknown_attributes(self)
        if self.action.data is not LockAction.RELEASE and self.amount < 0:
            raise VerifyException("an acquire cannot wait for a negative value")
        if self.action.data is LockAction.ACQUIRE and self.amount == 0:
            raise VerifyException("the hardware would read 'at least 0' as 'exactly 0'")

    @property
    def amount(self) -> int:
        return 1 if self.value is None else self.value.value.data

    @property
    def signed_amount(self) -> int:
        """Return the operand as the hardware takes it: "at least n" is written -n."""
        return -self.amount if self.action.data is LockAction.ACQUIRE else self.amount
