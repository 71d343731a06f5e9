"""Each rung of the ladder is a small design that needs one more of the NPU's mechanisms.

Their inputs are small whole numbers, so every result is exact and must match bit for bit.
"""

from dataclasses import dataclass

from amdaie_flow.options import Options
from amdaie_passes.target import Target

_SIZE = 256


@dataclass(frozen=True)
class Rung:
    name: str
    mlir: str
    options: Options
    advice: str = ""
    """This gets a user going if the rung fails and those below it pass."""


def ladder(target: Target) -> list[Rung]:
    def on(array: str | None = None, connections: str = "auto", plan: str | None = None) -> Options:
        return Options(target.name, array=array, connections=connections, plan=plan)

    matmul = _function(["i8", "i8"], "i32", _matmul("y", "arg0", "arg1", "i8", "i32"))
    with_addend = _function(
        ["i8", "i8", "i32"],
        "i32",
        _matmul("product", "arg0", "arg1", "i8", "i32"),
        f"%y = arith.addi %product, %arg2 : {_matrix('i32')}",
    )
    whole_array = f"rows={target.core_rows} columns={target.columns} columns_along=0"
    return [
        Rung("DMA only", _COPY.replace("TARGET", target.name), on()),
        Rung("one core", matmul, on("1x1")),
        Rung("the array", matmul, on(plan=whole_array), "Try fewer cores, with --array."),
        Rung("packets", with_addend, on("2x1", "packet"), "Compile with --connections combine."),
        Rung("cascade", matmul, on("1x2", plan="columns=2 columns_along=2"), "Try --array 4x1."),
        Rung("shared memory", _SHARING.replace("TARGET", target.name), on(), _ONE_ROW),
        Rung("a chain", _two_layers("arith.trunci", "i8", "i32"), on("2x2"), _LAUNCH_EACH),
        Rung(
            "a change of configuration",
            _two_layers("arith.sitofp", "bf16", "f32"),
            on("4x1"),  # With a second column, each matmul would get its own.
            _LAUNCH_EACH,
        ),
    ]


_LAUNCH_EACH = "Run with --launch-each."
_ONE_ROW = "Only paged attention needs it. Compile that with --array 1x4."


def _matrix(element: str) -> str:
    return f"tensor<{_SIZE}x{_SIZE}x{element}>"


def _function(arguments: list[str], result: str, *body: str) -> str:
    listed = ", ".join(f"%arg{number}: {_matrix(each)}" for number, each in enumerate(arguments))
    lines = "\n".join([*body, f"return %y : {_matrix(result)}"])
    return f"func.func @main({listed}) -> {_matrix(result)} {{\n{lines}\n}}\n"


def _matmul(name: str, lhs: str, rhs: str, element: str, wide: str) -> str:
    operand, result = _matrix(element), _matrix(wide)
    return (
        f"%{name}_zero = arith.constant dense<{'0.0' if wide == 'f32' else 0}> : {result}\n"
        f"%{name} = linalg.matmul ins(%{lhs}, %{rhs} : {operand}, {operand})"
        f" outs(%{name}_zero : {result}) -> {result}"
    )


def _two_layers(conversion: str, element: str, wide: str) -> str:
    """Matmuls share a configuration only if their element types agree."""
    return _function(
        ["i8", "i8", element],
        wide,
        _matmul("first", "arg0", "arg1", "i8", "i32"),
        f"%hidden = {conversion} %first : {_matrix('i32')} to {_matrix(element)}",
        _matmul("y", "hidden", "arg2", element, wide),
    )


_COPY = """
!host = memref<64x1024xi32>
!l2 = memref<1024xi32, 1 : i32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "TARGET"}>

module attributes {hal.executable.target = #target} {
  func.func @main(%x: !host, %y: !host) {
    %x_host = amdaie.logicalobjectfifo.from_memref %x, {} : !host -> !host_fifo
    %y_host = amdaie.logicalobjectfifo.from_memref %y, {} : !host -> !host_fifo
    %memory = memref.alloc() : !l2
    %relay = amdaie.logicalobjectfifo.from_memref %memory, {} : !l2 -> !l2_fifo
    scf.forall (%row) in (64) {
      %0 = amdaie.dma_cpy_nd(%relay[] [] [], %x_host[%row, 0] [1, 1024] [1024, 1])
          : (!l2_fifo, !host_fifo)
      %1 = amdaie.dma_cpy_nd(%y_host[%row, 0] [1, 1024] [1024, 1], %relay[] [] [])
          : (!host_fifo, !l2_fifo)
    }
    return
  }
}
"""

_SHARING = """
!host = memref<64x256xi32>
!l2 = memref<256xi32, 1 : i32>
!l1 = memref<256xi32, 2 : i32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "TARGET"}>

module attributes {hal.executable.target = #target} {
  func.func @main(%x: !host, %y: !host) {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %lower = amdaie.tile(%c0, %c2)
    %upper = amdaie.tile(%c0, %c3)
    %x_host = amdaie.logicalobjectfifo.from_memref %x, {} : !host -> !host_fifo
    %y_host = amdaie.logicalobjectfifo.from_memref %y, {} : !host -> !host_fifo
    %x_relay = memref.alloc() : !l2
    %y_relay = memref.alloc() : !l2
    %row = memref.alloc() : !l1
    %spare = memref.alloc() : !l1
    %x_l2 = amdaie.logicalobjectfifo.from_memref %x_relay, {} : !l2 -> !l2_fifo
    %y_l2 = amdaie.logicalobjectfifo.from_memref %y_relay, {} : !l2 -> !l2_fifo
    %x_l1 = amdaie.logicalobjectfifo.from_memref %row, {%lower} : !l1 -> !l1_fifo
    %y_l1 = amdaie.logicalobjectfifo.from_memref %row, {%upper} : !l1 -> !l1_fifo
    %shared = amdaie.logicalobjectfifo.from_memref %spare, {%upper} : !l1 -> !l1_fifo
    scf.forall (%i) in (64) {
      %0 = amdaie.dma_cpy_nd(%x_l2[] [] [], %x_host[%i, 0] [1, 256] [256, 1])
          : (!l2_fifo, !host_fifo)
      %in = amdaie.dma_cpy_nd(%x_l1[] [] [], %x_l2[] [] []) : (!l1_fifo, !l2_fifo)
      %out = amdaie.dma_cpy_nd(%y_l2[] [] [], %y_l1[] [] []) : (!l2_fifo, !l1_fifo)
      %1 = amdaie.core(%lower, in : [%in], out : []) {
        %from = amdaie.logicalobjectfifo.access(%x_l1, Read) : !l1_fifo -> !l1
        %to = amdaie.logicalobjectfifo.access(%shared, None) : !l1_fifo -> !l1
        memref.copy %from, %to : !l1 to !l1
        amdaie.barrier below(0) above(1)
        amdaie.barrier below(0) above(1)
        amdaie.end
      }
      %2 = amdaie.core(%upper, in : [], out : [%out]) {
        amdaie.barrier below(1) above(0)
        %from = amdaie.logicalobjectfifo.access(%shared, None) : !l1_fifo -> !l1
        %to = amdaie.logicalobjectfifo.access(%y_l1, Write) : !l1_fifo -> !l1
        memref.copy %from, %to : !l1 to !l1
        amdaie.barrier below(1) above(0)
        amdaie.end
      }
      %3 = amdaie.dma_cpy_nd(%y_host[%i, 0] [1, 256] [256, 1], %y_l2[] [] [])
          : (!host_fifo, !l2_fifo)
    }
    return
  }
}
"""
