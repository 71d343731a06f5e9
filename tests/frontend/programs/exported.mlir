// What exports of Hugging Face models hold, and IREE alone refuses or gets wrong.
func.func @steps(%x: !torch.vtensor<[2,?],si64>, %first: !torch.vtensor<[2,1],si64>) -> !torch.vtensor<[2,?],si64> attributes {torch.assume_strict_symbolic_shapes} {
  %one = torch.constant.int 1
  %last = torch.constant.int -1
  %none = torch.constant.none
  %y = torch.operator "torch.aten.diff"(%x, %one, %last, %first, %none) : (!torch.vtensor<[2,?],si64>, !torch.int, !torch.int, !torch.vtensor<[2,1],si64>, !torch.none) -> !torch.vtensor<[2,?],si64>
  return %y : !torch.vtensor<[2,?],si64>
}
func.func @edges(%x: !torch.vtensor<[5,3],i1>) -> !torch.vtensor<[4,3],i1> {
  %one = torch.constant.int 1
  %rows = torch.constant.int 0
  %none = torch.constant.none
  %y = torch.operator "torch.aten.diff"(%x, %one, %rows, %none, %none) : (!torch.vtensor<[5,3],i1>, !torch.int, !torch.int, !torch.none, !torch.none) -> !torch.vtensor<[4,3],i1>
  return %y : !torch.vtensor<[4,3],i1>
}
func.func @joined_heads(%x: !torch.vtensor<[?,?,4,2],f32>) -> !torch.vtensor<[?,8],f32> attributes {torch.assume_strict_symbolic_shapes} {
  %rest = torch.constant.int -1
  %width = torch.constant.int 8
  %shape = torch.prim.ListConstruct %rest, %width : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.view %x, %shape : !torch.vtensor<[?,?,4,2],f32>, !torch.list<int> -> !torch.vtensor<[?,8],f32>
  return %y : !torch.vtensor<[?,8],f32>
}
func.func @pairs(%x: !torch.vtensor<[?,?,8],f32>) -> !torch.vtensor<[?,2],f32> attributes {torch.assume_strict_symbolic_shapes} {
  %rest = torch.constant.int -1
  %width = torch.constant.int 2
  %shape = torch.prim.ListConstruct %rest, %width : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.reshape %x, %shape : !torch.vtensor<[?,?,8],f32>, !torch.list<int> -> !torch.vtensor<[?,2],f32>
  return %y : !torch.vtensor<[?,2],f32>
}
func.func @frequencies(%x: !torch.vtensor<[?,4],f32>) -> !torch.vtensor<[?,4],f32> attributes {torch.assume_strict_symbolic_shapes} {
  %stored = torch.vtensor.literal(dense_resource<halvings> : tensor<4xbf16>) : !torch.vtensor<[4],bf16>
  %f32 = torch.constant.int 6
  %wide = torch.prims.convert_element_type %stored, %f32 : !torch.vtensor<[4],bf16>, !torch.int -> !torch.vtensor<[4],f32>
  %y = torch.aten.mul.Tensor %x, %wide : !torch.vtensor<[?,4],f32>, !torch.vtensor<[4],f32> -> !torch.vtensor<[?,4],f32>
  return %y : !torch.vtensor<[?,4],f32>
}
func.func @positioned(%x: !torch.vtensor<[?,4],f32>, %table: !torch.vtensor<[6,4],f32>) -> !torch.vtensor<[?,4],f32> attributes {torch.assume_strict_symbolic_shapes} {
  %zero = torch.constant.int 0
  %one = torch.constant.int 1
  %length = torch.aten.size.int %x, %zero : !torch.vtensor<[?,4],f32>, !torch.int -> !torch.int
  %used = torch.aten.slice.Tensor %table, %zero, %zero, %length, %one : !torch.vtensor<[6,4],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[?,4],f32>
  %y = torch.aten.add.Tensor %x, %used, %one : !torch.vtensor<[?,4],f32>, !torch.vtensor<[?,4],f32>, !torch.int -> !torch.vtensor<[?,4],f32>
  return %y : !torch.vtensor<[?,4],f32>
}

{-# dialect_resources: { builtin: { halvings: "0x02000000803F003F803E003E" } } #-}
