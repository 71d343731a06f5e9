"""A dispatch's place under the modelled limits of the cores and of DDR, on logarithmic axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

LEFT, RIGHT, TOP, BOTTOM = 52, 428, 14, 250


@dataclass(frozen=True, order=True)
class Roof:
    macs_per_cycle: int
    cores: int
    multiplier: str
    """This is a key of `Target.mac_shapes`."""
    ddr_bytes_per_cycle: float

    @property
    def ridge(self) -> float:
        """The intensity at which the two limits meet."""
        return self.macs_per_cycle / self.ddr_bytes_per_cycle

    def at(self, intensity: float) -> float:
        return min(self.macs_per_cycle, intensity * self.ddr_bytes_per_cycle)


@dataclass(frozen=True)
class Place:
    roof: Roof
    intensity: float
    """This counts MACs for each byte to or from DDR."""
    rate: float | None
    """This counts MACs for each modelled cycle. Only a run on the emulator tells it."""
    derated_rate: float | None

    @property
    def bound(self) -> float:
        return self.roof.at(self.intensity)


class Axes:
    """The axes span whole decades that hold all the places and their roofs' ridges."""

    def __init__(self, places: Sequence[Place]) -> None:
        self.roofs = sorted({place.roof for place in places})
        intensities = [place.intensity for place in places] + [roof.ridge for roof in self.roofs]
        self.intensities = _decades(intensities)
        rates = [place.derated_rate or place.bound for place in places]
        rates += [place.rate for place in places if place.rate]
        self.rates = _decades(rates + [roof.macs_per_cycle for roof in self.roofs])

    def x(self, intensity: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * _share(self.intensities, intensity), 1)

    def y(self, rate: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * _share(self.rates, rate), 1)

    def outline(self, roof: Roof) -> str:
        start = max(self.intensities[0], self.rates[0] / roof.ddr_bytes_per_cycle)
        corners = (start, roof.ridge, self.intensities[-1])
        return "M" + "L".join(f"{self.x(each)} {self.y(roof.at(each))}" for each in corners)


def _decades(values: Sequence[float]) -> list[float]:
    """The range has room to spare at both ends."""
    first = math.floor(math.log10(min(values) / 1.5))
    last = math.ceil(math.log10(max(values) * 1.5))
    return [10.0**exponent for exponent in range(first, last + 1)]


def _share(decades: Sequence[float], value: float) -> float:
    return math.log(value / decades[0]) / math.log(decades[-1] / decades[0])
