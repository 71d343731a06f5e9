// Products as PyTorch exports them.
func.func @dynamic_linear(%x: !torch.vtensor<[?,?,16],bf16>, %w: !torch.vtensor<[8,16],bf16>, %b: !torch.vtensor<[8],bf16>, %r: !torch.vtensor<[?,?,8],bf16>) -> !torch.vtensor<[?,?,8],bf16> attributes {torch.assume_strict_symbolic_shapes} {
  %one = torch.constant.int 1
  %0 = torch.aten.linear %x, %w, %b : !torch.vtensor<[?,?,16],bf16>, !torch.vtensor<[8,16],bf16>, !torch.vtensor<[8],bf16> -> !torch.vtensor<[?,?,8],bf16>
  %y = torch.aten.add.Tensor %0, %r, %one : !torch.vtensor<[?,?,8],bf16>, !torch.vtensor<[?,?,8],bf16>, !torch.int -> !torch.vtensor<[?,?,8],bf16>
  return %y : !torch.vtensor<[?,?,8],bf16>
}
func.func @dynamic_views(%x: !torch.vtensor<[?,?,16],bf16>, %w: !torch.vtensor<[16,8],bf16>, %b: !torch.vtensor<[8],bf16>) -> !torch.vtensor<[?,?,8],bf16> attributes {torch.assume_strict_symbolic_shapes} {
  %c0 = torch.constant.int 0
  %c1 = torch.constant.int 1
  %c8 = torch.constant.int 8
  %c16 = torch.constant.int 16
  %batch = torch.aten.size.int %x, %c0 : !torch.vtensor<[?,?,16],bf16>, !torch.int -> !torch.int
  %length = torch.aten.size.int %x, %c1 : !torch.vtensor<[?,?,16],bf16>, !torch.int -> !torch.int
  %rows = torch.aten.mul.int %batch, %length : !torch.int, !torch.int -> !torch.int
  %flat = torch.prim.ListConstruct %rows, %c16 : (!torch.int, !torch.int) -> !torch.list<int>
  %0 = torch.aten.view %x, %flat : !torch.vtensor<[?,?,16],bf16>, !torch.list<int> -> !torch.vtensor<[?,16],bf16>
  %1 = torch.aten.addmm %b, %0, %w, %c1, %c1 : !torch.vtensor<[8],bf16>, !torch.vtensor<[?,16],bf16>, !torch.vtensor<[16,8],bf16>, !torch.int, !torch.int -> !torch.vtensor<[?,8],bf16>
  %shape = torch.prim.ListConstruct %batch, %length, %c8 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %2 = torch.aten.view %1, %shape : !torch.vtensor<[?,8],bf16>, !torch.list<int> -> !torch.vtensor<[?,?,8],bf16>
  %y = torch.aten.relu %2 : !torch.vtensor<[?,?,8],bf16> -> !torch.vtensor<[?,?,8],bf16>
  return %y : !torch.vtensor<[?,?,8],bf16>
}
func.func @dynamic_batch(%a: !torch.vtensor<[?,?,?],bf16>, %b: !torch.vtensor<[?,?,?],bf16>) -> !torch.vtensor<[?,?,?],bf16> attributes {torch.assume_strict_symbolic_shapes} {
  %y = torch.aten.matmul %a, %b : !torch.vtensor<[?,?,?],bf16>, !torch.vtensor<[?,?,?],bf16> -> !torch.vtensor<[?,?,?],bf16>
  return %y : !torch.vtensor<[?,?,?],bf16>
}
func.func @broadcast_batch(%a: !torch.vtensor<[2,1,4,8],bf16>, %b: !torch.vtensor<[3,8,5],bf16>) -> !torch.vtensor<[2,3,4,5],bf16> attributes {torch.assume_strict_symbolic_shapes} {
  %y = torch.aten.matmul %a, %b : !torch.vtensor<[2,1,4,8],bf16>, !torch.vtensor<[3,8,5],bf16> -> !torch.vtensor<[2,3,4,5],bf16>
  return %y : !torch.vtensor<[2,3,4,5],bf16>
}
func.func @einsum(%a: !torch.vtensor<[2,4,3,8],bf16>, %b: !torch.vtensor<[3,8,5],bf16>) -> !torch.vtensor<[2,4,5],bf16> attributes {torch.assume_strict_symbolic_shapes} {
  %equation = torch.constant.str "bshd,hde->bse"
  %none = torch.constant.none
  %operands = torch.prim.ListConstruct %a, %b : (!torch.vtensor<[2,4,3,8],bf16>, !torch.vtensor<[3,8,5],bf16>) -> !torch.list<vtensor>
  %y = torch.aten.einsum %equation, %operands, %none : !torch.str, !torch.list<vtensor>, !torch.none -> !torch.vtensor<[2,4,5],bf16>
  return %y : !torch.vtensor<[2,4,5],bf16>
}
func.func @matvec(%a: !torch.vtensor<[4,8],bf16>, %b: !torch.vtensor<[8],bf16>) -> !torch.vtensor<[4],bf16> attributes {torch.assume_strict_symbolic_shapes} {
  %y = torch.aten.mv %a, %b : !torch.vtensor<[4,8],bf16>, !torch.vtensor<[8],bf16> -> !torch.vtensor<[4],bf16>
  return %y : !torch.vtensor<[4],bf16>
}
func.func @dot(%a: !torch.vtensor<[80],bf16>, %b: !torch.vtensor<[80],bf16>) -> !torch.vtensor<[],bf16> attributes {torch.assume_strict_symbolic_shapes} {
  %y = torch.aten.dot %a, %b : !torch.vtensor<[80],bf16>, !torch.vtensor<[80],bf16> -> !torch.vtensor<[],bf16>
  return %y : !torch.vtensor<[],bf16>
}
func.func @scaled_sum(%c: !torch.vtensor<[2,4,5],bf16>, %a: !torch.vtensor<[2,4,8],bf16>, %b: !torch.vtensor<[2,8,5],bf16>) -> !torch.vtensor<[2,4,5],bf16> attributes {torch.assume_strict_symbolic_shapes} {
  %beta = torch.constant.float 0.3
  %alpha = torch.constant.float 1.7
  %y = torch.aten.baddbmm %c, %a, %b, %beta, %alpha : !torch.vtensor<[2,4,5],bf16>, !torch.vtensor<[2,4,8],bf16>, !torch.vtensor<[2,8,5],bf16>, !torch.float, !torch.float -> !torch.vtensor<[2,4,5],bf16>
  return %y : !torch.vtensor<[2,4,5],bf16>
}
func.func @tanh_gelu(%a: !torch.vtensor<[4,8],bf16>, %b: !torch.vtensor<[8,5],bf16>) -> !torch.vtensor<[4,5],bf16> attributes {torch.assume_strict_symbolic_shapes} {
  %kind = torch.constant.str "tanh"
  %0 = torch.aten.mm %a, %b : !torch.vtensor<[4,8],bf16>, !torch.vtensor<[8,5],bf16> -> !torch.vtensor<[4,5],bf16>
  %y = torch.aten.gelu %0, %kind : !torch.vtensor<[4,5],bf16>, !torch.str -> !torch.vtensor<[4,5],bf16>
  return %y : !torch.vtensor<[4,5],bf16>
}
func.func @integers(%a: !torch.vtensor<[4,8],si32>, %b: !torch.vtensor<[8,5],si32>) -> !torch.vtensor<[4,5],si32> attributes {torch.assume_strict_symbolic_shapes} {
  %y = torch.aten.mm %a, %b : !torch.vtensor<[4,8],si32>, !torch.vtensor<[8,5],si32> -> !torch.vtensor<[4,5],si32>
  return %y : !torch.vtensor<[4,5],si32>
}
func.func @dequantize(%a: !torch.vtensor<[4,8],si8>, %b: !torch.vtensor<[8,5],si8>, %rows: !torch.vtensor<[4,1],f32>, %columns: !torch.vtensor<[5],f32>) -> !torch.vtensor<[4,5],f32> attributes {torch.assume_strict_symbolic_shapes} {
  %0 = torch.aten._int_mm %a, %b : !torch.vtensor<[4,8],si8>, !torch.vtensor<[8,5],si8> -> !torch.vtensor<[4,5],si32>
  %scales = torch.aten.mul.Tensor %rows, %columns : !torch.vtensor<[4,1],f32>, !torch.vtensor<[5],f32> -> !torch.vtensor<[4,5],f32>
  %y = torch.aten.mul.Tensor %0, %scales : !torch.vtensor<[4,5],si32>, !torch.vtensor<[4,5],f32> -> !torch.vtensor<[4,5],f32>
  return %y : !torch.vtensor<[4,5],f32>
}
