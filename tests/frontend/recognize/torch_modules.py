"""Compiles several PyTorch modules as one program, and compares each call with PyTorch in f32."""

import copy

import numpy as np
import torch

from amdaie_flow.pytorch import exported, importing
from amdaie_flow.pytorch.tensors import to_numpy
from tests.frontend.numpy_npu import Model


class Modules:
    def __init__(self, cases, folder):
        """Each case is a bf16 module, example inputs, and perhaps their dynamic shapes."""
        self.references = {name: copy.deepcopy(case[0]).float() for name, case in cases.items()}
        programs = {name: exported.program_of(*case) for name, case in cases.items()}
        module = exported.imported(programs, "modules")
        self.model = Model(
            module.source, parameters=importing.write_archive(module.weights, folder)
        )

    def check(self, name, *inputs):
        """Returns the rows, and a letter for each from the first kernel on: c for the CPU."""
        outputs, rows = self.model.run(name, *map(to_numpy, inputs))
        with torch.no_grad():
            wanted = self.references[name](
                *(x.float() if x.is_floating_point() else x for x in inputs)
            )
        for got, want in zip(
            outputs, wanted if isinstance(wanted, tuple) else [wanted], strict=True
        ):
            np.testing.assert_allclose(
                got.astype(float), want, rtol=0, atol=2**-6 * want.abs().max()
            )
        letters = (row.kind[0].upper() if row.placement == "npu" else "c" for row in rows)
        return rows, "".join(letters).lstrip("c")


def draw(*shape):
    return torch.randn(*shape).bfloat16()
