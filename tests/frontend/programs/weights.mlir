// Single precision, with a weight in an archive.
util.global private @weight = #stream.parameter.named<"model"::"weight"> : tensor<2x8xf32>

func.func @layer(%x: !torch.vtensor<[3,4,8],f32>) -> !torch.vtensor<[3,4,2],f32> {
  %none = torch.constant.none
  %stored = util.global.load @weight : tensor<2x8xf32>
  %w = torch_c.from_builtin_tensor %stored : tensor<2x8xf32> -> !torch.vtensor<[2,8],f32>
  %y = torch.aten.linear %x, %w, %none : !torch.vtensor<[3,4,8],f32>, !torch.vtensor<[2,8],f32>, !torch.none -> !torch.vtensor<[3,4,2],f32>
  return %y : !torch.vtensor<[3,4,2],f32>
}
func.func @small(%x: !torch.vtensor<[4,8],f32>) -> !torch.vtensor<[4,2],f32> {
  %none = torch.constant.none
  %c0 = torch.constant.int 0
  %c1 = torch.constant.int 1
  %c2 = torch.constant.int 2
  %w = torch.aten.slice.Tensor %x, %c0, %c0, %c2, %c1 : !torch.vtensor<[4,8],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[2,8],f32>
  %y = torch.aten.linear %x, %w, %none : !torch.vtensor<[4,8],f32>, !torch.vtensor<[2,8],f32>, !torch.none -> !torch.vtensor<[4,2],f32>
  return %y : !torch.vtensor<[4,2],f32>
}
