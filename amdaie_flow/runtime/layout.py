"""A chain's layout says where each tensor lies, what the host copies, and where submissions end.

The host works only between submissions. So a submission ends where a kernel needs a copy of
something that the array has just made, and otherwise only at the limits of the driver.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from amdaie_flow.runtime.chain import Chain, Source
from amdaie_flow.runtime.kernels import Invocation, Kernels, Operands
from amdaie_flow.runtime.memory import (
    STATE_SLACK_BYTES,
    Block,
    DeviceMemory,
    Pool,
    place_by_liveness,
)
from amdaie_passes.control.memories import Region
from amdaie_passes.control.piece import Piece
from amdaie_passes.control.recipes import Padded, Recipe, Whole, Zeros
from amdaie_passes.control.schedule import Unrolled, submission_cycles
from amdaie_passes.control.storage import Residence, Storage
from amdaie_passes.errors import Error
from amdaie_passes.integers import round_up
from amdaie_passes.patterns.strided import Pattern

_MOST_STEPS = 100_000
"""A submission with this many tasks takes about 12 MB of the device's heap of 64 MiB."""
_SMALL_BYTES, _LINGERING_STEPS = 1 << 18, 12
"""A small block is not reused at once, since a kernel would have to wait for its last reads."""

_AFTER_THE_CPU = "the CPU works on results of the NPU in between"
_LAUNCH_EACH = "each dispatch is launched alone"
_RESTAGING = "the host has to pad or reorder a result of the NPU"
_WATCHDOG = "a longer submission could meet the driver's watchdog"
_HEAP = "a longer instruction stream could fill the device's heap"
_BUFFERS = "the firmware takes five buffers at a time"


@dataclass(eq=False)
class Tensor:
    size: int
    source: Source | None = None
    """A result has none."""
    home: Block | None = None
    addresses: Pattern[int] | None = None
    """This mapping visits its bytes in `home`, unless they are dense there."""
    is_pinned: bool = False
    """Its home is a state or a `DeviceBuffer`, and not a part of the arena."""

    @property
    def constant(self) -> int | None:
        return None if self.source is None else self.source.constant


class Fill(NamedTuple):
    block: Block
    recipe: Recipe
    tensors: Sequence[Tensor]


class Unpad(NamedTuple):
    tensor: Tensor
    recipe: Padded
    block: Block


@dataclass
class Submission:
    reason: str
    """This is why it is not a part of the one before."""
    first_step: int
    fills: list[Fill] = field(default_factory=list)
    pieces: list[tuple[int, int]] = field(default_factory=list)
    """Each is a step, and one of the pieces of its kernel."""
    unpads: list[Unpad] = field(default_factory=list)
    pools: dict[Pool, None] = field(default_factory=dict)
    written: set[Block] = field(default_factory=set)
    cycles: int = 0
    length: int = 0


@dataclass
class Layout:
    tensors: list[Tensor]
    arena: Pool
    families: dict[Invocation, Unrolled] = field(default_factory=dict)
    """Steps that invoke one kernel alike, as those of repeated layers do, are unrolled once."""
    steps: list[tuple[Invocation, dict[int, Block]]] = field(default_factory=list)
    """Each has a block for every region that it uses."""
    staged_bytes: list[int] = field(default_factory=list)
    submissions: list[Submission] = field(default_factory=list)
    new_constants: dict[Hashable, Fill] = field(default_factory=dict)
    arena_size: int = 0


@dataclass
class Planner:
    chain: Chain
    kernels: Kernels
    memory: DeviceMemory
    numbers: Sequence[int]
    contents: Callable[[Tensor], bytes]
    launch_each: bool

    def plan(self, sources: Sequence[Tensor]) -> Layout:
        self._layout = layout = Layout(list(sources), self.memory.arena)
        self._constants = Pool()
        self._copies: dict[Hashable, Block] = {}
        self._lives: dict[Block, tuple[int, int]] = {}
        self._pending: str | None = _AFTER_THE_CPU
        self._updates = self.kernels.updates(self.chain)
        self._last_reads = {t: at for at, step in enumerate(self.chain.steps) for t in step.sources}
        kept = [*self.chain.outputs, *(tensor for _, tensor in self.chain.stores)]
        self._last_reads |= dict.fromkeys(kept, len(self.chain.steps))
        self._fills: list[Fill] = []
        for _ in self.chain.steps:
            self._add_step()
        for number in kept:
            self._use(layout.tensors[number].home)
        layout.arena_size = self._place_arena()
        return layout

    # One step.

    @property
    def _now(self) -> int:
        return len(self._layout.steps)

    def _add_step(self) -> None:
        step, layout = self.chain.steps[self._now], self._layout
        first_result = len(layout.tensors)
        operands = self.kernels.operands(
            step, self.numbers, lambda number: layout.tensors[number].size, first_result
        )
        for size, source in operands.results:
            layout.tensors.append(self._result(size, source, operands))
        tensors = [layout.tensors[number] for number in operands.tensors]
        invocation = self._invocation(operands, first_result)
        if invocation not in layout.families:
            contents = [(at, self.contents(layout.tensors[t])) for at, t in invocation.loads]
            layout.families[invocation] = self.kernels.unrolled(invocation, self.numbers, contents)
        kernel = layout.families[invocation]

        regions = {index: region for index, region in enumerate(kernel.regions) if region.is_used}
        own = {index: [tensors[at] for at in region.arguments] for index, region in regions.items()}
        blocks = {index: self._block(regions[index], own[index], kernel) for index in regions}
        self._clear_unwritten(kernel, operands, first_result)
        self._spill(kernel, tensors, blocks)
        written = {index: region for index, region in regions.items() if region.is_written}
        unpads = [
            Unpad(own[index][0], region.recipe, blocks[index])
            for index, region in written.items()
            if isinstance(region.recipe, Padded)
        ]
        layout.staged_bytes.append(self._staged_bytes(regions, blocks, operands))
        self._schedule(kernel.pieces, blocks, [blocks[index] for index in written], unpads)
        layout.steps.append((invocation, blocks))

    def _staged_bytes(
        self, regions: Mapping[int, Region], blocks: Mapping[int, Block], operands: Operands
    ) -> int:
        """The host pads these bytes for the step in each call, or takes padding out of them."""
        filled = {fill.block for fill in self._fills}
        returned = [
            at for at, tensor in enumerate(operands.tensors) if tensor in self.chain.outputs
        ]
        return sum(
            region.size
            for index, region in regions.items()
            if (region.is_staged and blocks[index] in filled)
            or (index in returned and region.is_written and region.addresses is not None)
        )

    def _result(self, size: int, source: int | None, operands: Operands) -> Tensor:
        if source is None:
            return Tensor(size, home=self._in_arena(size))
        old = self._layout.tensors[source]
        is_dead = self._last_reads[source] == self._now and source not in operands.tensors
        is_dead &= [each for _, each in operands.results].count(source) == 1
        if is_dead and old.home and not old.addresses and self._may_overwrite(old):
            self._use(old.home)
            return Tensor(size, home=old.home, is_pinned=old.is_pinned)
        self._fills.append(Fill(home := self._in_arena(size), Whole(), [old]))
        return Tensor(size, home=home)

    def _may_overwrite(self, old: Tensor) -> bool:
        """A state may change only on the way to its next value, and an argument never."""
        if not old.is_pinned:
            return old.source is None
        heirs = {len(self._layout.tensors)}
        for result, source in self._updates.items():
            if source in heirs:
                heirs.add(result)
        stores = self.chain.stores
        return any(self.memory.states[at] is old.home and new in heirs for at, new in stores)

    def _invocation(self, operands: Operands, first_result: int) -> Invocation:
        step, tensors = self.chain.steps[self._now], self._layout.tensors
        program, views = self.kernels.of(operands.dispatch).program, Counter(operands.tensors)
        storages = []
        for position, number in enumerate(operands.tensors):
            tensor, is_static = tensors[number], operands.dispatch.arguments[position].is_static
            if tensor.constant is not None and is_static:
                uses = self.kernels.uses_of(tensor.constant)
                storages.append(Storage(Residence.CONSTANT, tensor.size, uses=uses))
            elif tensor.is_pinned or tensor.constant is not None:
                slack = STATE_SLACK_BYTES * (tensor.home in self.memory.states)
                storages.append(Storage(Residence.PINNED, tensor.size, slack=slack))
            elif tensor.source is not None:
                storages.append(Storage(Residence.HOST, tensor.size))
            else:
                is_new = (
                    number >= first_result and operands.results[number - first_result][1] is None
                )
                is_free = is_new and views[number] == 1 and position in program.sole_stages
                residence = Residence.UNPLACED if is_free else Residence.TEMPORARY
                storages.append(Storage(residence, tensor.size, tensor.addresses))
        loads = tuple((at, operands.tensors[at]) for at in sorted(program.loaded_arguments))
        if any(tensors[number].source is None for _, number in loads):
            raise Error(f"the transfers of {operands.dispatch.name} depend on a result of the NPU")
        return Invocation(operands.dispatch, step.numbers, tuple(storages), loads)

    # The memory of one step.

    def _block(self, region: Region, tensors: Sequence[Tensor], kernel: Unrolled) -> Block:
        recipe, is_whole = region.recipe, isinstance(region.recipe, Whole)
        storages = [kernel.storages[at] for at in region.arguments]
        is_fixed = is_whole or all(each.residence is Residence.CONSTANT for each in storages)
        if is_fixed and not region.is_written and all(t.constant is not None for t in tensors):
            return self._constant(region, tensors)
        if is_whole and (home := tensors[0].home) and storages[0].addresses == tensors[0].addresses:
            tensors[0].addresses = region.addresses or tensors[0].addresses
            if not tensors[0].is_pinned:
                home.size = max(home.size, region.size)
            return home
        if region.is_written:
            block = self._in_arena(region.size)
            if tensors or region.is_read:
                self._fills.append(
                    Fill(block, *((recipe, tensors) if region.is_read else (Zeros(), ())))
                )
            return block
        if (key := (recipe, *tensors)) not in self._copies:
            self._copies[key] = self._in_arena(region.size)
            self._fills.append(Fill(self._copies[key], recipe, tensors))
        return self._copies[key]

    def _constant(self, region: Region, tensors: Sequence[Tensor]) -> Block:
        recipe = region.recipe.squeezed() if isinstance(region.recipe, Padded) else region.recipe
        key = recipe, region.size, *(tensor.constant for tensor in tensors)
        if (block := self.memory.constants.get(key)) is not None:
            return block
        if key not in (new := self._layout.new_constants):
            new[key] = Fill(self._constants.append(region.size), region.recipe, tensors)
        return new[key].block

    def _clear_unwritten(self, kernel: Unrolled, operands: Operands, first_result: int) -> None:
        """What a kernel leaves out of a new result is zero, and not what the arena held."""
        written: Counter[int] = Counter()
        for index, count in kernel.written_bytes.items():
            written.update({operands.tensors[at]: count for at in kernel.regions[index].arguments})
        for number, (_, source) in enumerate(operands.results, first_result):
            home = self._layout.tensors[number].home
            if source is None and home and written[number] < home.size:
                self._fills.append(Fill(home, Zeros(), ()))

    def _spill(self, kernel: Unrolled, tensors: Sequence[Tensor], blocks: dict[int, Block]) -> None:
        """While one kernel needs too many buffers, the one that it reads least of is copied."""
        arena = self.memory.arena
        while (
            len(pools := {b.pool for b in blocks.values()})
            > self.kernels.executable.target.max_buffers
        ):
            pools -= {arena, *(blocks[at].pool for at in blocks if kernel.regions[at].is_written)}
            sizes: Counter[Pool] = Counter()
            for block in blocks.values():
                sizes[block.pool] += block.size
            smallest = min((pool for pool in sizes if pool in pools), key=sizes.__getitem__)
            for index in [index for index in blocks if blocks[index].pool is smallest]:
                region = kernel.regions[index]
                blocks[index] = self._in_arena(region.size)
                own = [tensors[at] for at in region.arguments]
                self._fills.append(Fill(blocks[index], region.recipe, own))

    def _in_arena(self, size: int) -> Block:
        self._lives[block := Block(self.memory.arena, size)] = self._now, self._now
        return block

    def _use(self, block: Block | None, since: int | None = None) -> None:
        if block in self._lives:
            first = self._lives[block][0]
            self._lives[block] = first if since is None else min(first, since), self._now

    def _place_arena(self) -> int:
        lives = []
        for block, (first, last) in self._lives.items():
            # With room to grow, slightly longer tensors keep their addresses.
            step = 1 << max(0, block.size.bit_length() - 3) if self.numbers else 1
            room = Block(block.pool, round_up(block.size, step))
            lives.append((room, first, last + _LINGERING_STEPS * (room.size <= _SMALL_BYTES)))
        size = place_by_liveness(lives)
        for block, (room, _, _) in zip(self._lives, lives, strict=True):
            block.offset, block.room = room.offset, room.size
        return size

    # Submissions.

    def _schedule(
        self,
        pieces: Sequence[Piece],
        blocks: Mapping[int, Block],
        written: Sequence[Block],
        unpads: Sequence[Unpad],
    ) -> None:
        fills, self._fills = self._fills, []
        pools = dict.fromkeys(block.pool for block in blocks.values())
        for number, piece in enumerate(pieces or [Piece((), 0, self.kernels.executable.target)]):
            if reason := self._reason_to_cut(piece, pools, fills):
                self._layout.submissions.append(Submission(reason, self._now))
                self._pending = None
            submission = self._layout.submissions[-1]
            for fill in fills:
                self._use(fill.block, since=submission.first_step)
                for tensor in fill.tensors:
                    self._use(tensor.home)
            submission.fills += fills
            fills = []
            submission.pieces += [(self._now, number)] * bool(pieces)
            submission.pools |= pools
            submission.written.update(written)
            submission.cycles += piece.cycles
            submission.length += len(piece.steps)
            self._pending = _LAUNCH_EACH if self.launch_each else None
        for block in blocks.values():
            self._use(block)
        if unpads:
            submission.unpads += unpads
            self._pending = self._pending or _RESTAGING

    def _reason_to_cut(
        self, piece: Piece, pools: dict[Pool, None], fills: Sequence[Fill]
    ) -> str | None:
        if self._pending:
            return self._pending
        current, target = self._layout.submissions[-1], self.kernels.executable.target
        if any(tensor.home in current.written for fill in fills for tensor in fill.tensors):
            return _RESTAGING
        if (
            current.cycles
            and piece.cycles
            and current.cycles + piece.cycles > submission_cycles(target)
        ):
            return _WATCHDOG
        if current.length + len(piece.steps) > _MOST_STEPS:
            return _HEAP
        return _BUFFERS if len(current.pools | pools) > target.max_buffers else None
