"""This is how a convolution is tiled and laid over the array."""

from dataclasses import dataclass

from amdaie_passes.tile import Plan


@dataclass(frozen=True)
class ConvolutionPlan(Plan):
    """One wave gives each core `height` x `width` pixels of the output, and `n` of its channels."""

    height: int
    width: int
    n: int
    halo_y: int
    halo_x: int
    """A patch is this much larger than a tile. A window that needs more takes several patches."""
    rows: int
    columns: int
    """The plan uses this many rows and columns of cores."""
    patch_depth: int
    """A core holds this many patches."""
    takes_turns: int
    """If this is 1, columns may split the channels. A core then has room to set an object aside."""
    result_bytes: int
    result_strips: int
    """These two mean what they do in a matmul's plan."""
    header_bytes: int
    tile_bytes: int
    """A core keeps this much for the header, and for windows or the epilogue's operands."""
    stack_bytes: int

    @property
    def m(self) -> int:
        return self.height * self.width

    @property
    def patch(self) -> tuple[int, int]:
        return self.height + self.halo_y, self.width + self.halo_x

    @property
    def wave_channels(self) -> int:
        return self.rows * self.n

    def result_object_bytes(self, strip_width: int) -> int:
        return self.result_strips * self.m * strip_width * self.result_bytes
