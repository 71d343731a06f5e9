"""Emits arithmetic on 16, 32 or 64 lanes at once, as the intrinsics of either ISA.

    lanes = Lanes(builder, 32)
    x = Floats(Ints(lanes, 32, Packed.load(builder, address, 32 * 32)))
    exp(x - 1.0, Precision.COARSE).to_bf16().bits.packed.store(address)

Values are immutable and belong to no block. A Python number stands for a constant, and ops on
constants fold. The core must round to nearest even and must not saturate.
"""
