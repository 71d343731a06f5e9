"""The stand-in drivers run commands here, on one emulated array that all contexts share."""

from amdaie_flow.emulator import Emulator, HardwareFault
from tests.codegen.stand_in_peano import program_of


class SharedArray:
    """It knows only bytes: the stand-in Peano's machine code leads back to its IR."""

    def __init__(self, target):
        self.resets = lambda: True
        """This says whether another program, or a suspension, comes before the next run."""
        self.runs = self.loads = 0
        self.fault = None
        self._emulator = Emulator(target, _find_program=lambda _, code, data: program_of(code))
        self._loaded = None

    def run(self, kernel, pdi, stream, buffers):
        """Says whether the run completes. As the firmware does, it loads a new kernel's PDI."""
        self.runs += 1
        self.loads += kernel != self._loaded
        try:
            if self.resets() or kernel != self._loaded:
                self._emulator.configure(pdi)
            self._loaded = kernel
            self._emulator.execute(stream, buffers)
        except HardwareFault as fault:
            self.fault, self._loaded = str(fault), None
            return False
        return True
