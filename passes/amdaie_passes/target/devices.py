"""The devices' limits are from mlir-aie's target model and aie-rt's register headers."""

from amdaie_passes.errors import Error
from amdaie_passes.target.description import DmaLimits, MacShape, Target, TileKind, TileSpec

_TILES = {
    TileKind.SHIM: TileSpec(
        memory_bytes=0,
        banks=0,
        locks=16,
        dma=DmaLimits(
            channels=2,
            bds=16,
            bd_pools=1,
            dimensions=3,
            max_length=2**32 - 1,
            max_size=1023,
            max_stride=2**20,
        ),
    ),
    TileKind.MEMORY: TileSpec(
        memory_bytes=512 * 1024,
        banks=1,  # Its banks interleave every few bytes, so placement cannot choose one.
        locks=64,
        dma=DmaLimits(
            channels=6,
            bds=48,
            bd_pools=2,
            dimensions=4,
            max_length=2**17 - 1,
            max_size=1023,
            max_stride=2**17,
        ),
    ),
    TileKind.CORE: TileSpec(
        memory_bytes=64 * 1024,
        banks=4,
        locks=16,
        dma=DmaLimits(
            channels=2,
            bds=16,
            bd_pools=1,
            dimensions=3,
            max_length=2**14 - 1,
            max_size=255,
            max_stride=2**13,
        ),
    ),
}

_NPU1 = Target(
    name="npu1",
    aliases=("npu1_4col",),
    columns=4,
    core_rows=4,
    tiles=_TILES,
    isa="aie2",
    mac_shapes={
        "bf16": MacShape(4, 8, 4, macs_per_cycle=128),
        "i8": MacShape(4, 8, 8, macs_per_cycle=256),
        "i16": MacShape(4, 2, 8, macs_per_cycle=64),
        "i32": MacShape(4, 2, 8, macs_per_cycle=20),  # Three i16 products.
    },
    vector_alignment=32,
    clock_hz=1_000_000_000,
    stream_bytes_per_cycle=4,
    txn_generation=3,
    shim_burst_bytes=256,
    reprograms_memory_tiles=False,
    contexts=6,
    drops_contexts_together=True,
)

_NPU2 = Target(
    name="npu2",
    aliases=("npu4",),
    columns=8,
    core_rows=4,
    tiles=_TILES,
    isa="aie2p",
    mac_shapes={
        # Outer products on the lane-wise MAC, with B spread out on the stack.
        "bf16": MacShape(8, 8, 8, macs_per_cycle=56, stack_bytes=5120),
        "bfp16": MacShape(8, 8, 8, macs_per_cycle=341),  # Converting takes the rest of 512.
        "i8": MacShape(8, 8, 8, macs_per_cycle=512),
        "i16": MacShape(8, 2, 8, macs_per_cycle=128),
        "i32": MacShape(8, 2, 8, macs_per_cycle=41),  # Three i16 products.
    },
    vector_alignment=64,
    clock_hz=1_800_000_000,
    stream_bytes_per_cycle=8,
    txn_generation=4,
    shim_burst_bytes=512,
    reprograms_memory_tiles=True,
    contexts=16,
    drops_contexts_together=False,
)

TARGETS = (_NPU1, _NPU2)


def target_named(name: str) -> Target:
    for target in TARGETS:
        if name == target.name or name in target.aliases:
            return target
    known = " and ".join(target.name for target in TARGETS)
    raise Error(f"unknown target '{name}'; the targets are {known}")
