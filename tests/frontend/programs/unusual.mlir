!packed = tensor<1x8x8xi1, #iree_encoding.packed_storage>
#each = affine_map<(i, j) -> (i, j)>

func.func @widened_scalar(%a: tensor<8x16xbf16>, %b: tensor<16x8xbf16>, %scale: tensor<bf16>) -> tensor<8x8xf32> {
  %narrow = tensor.extract %scale[] : tensor<bf16>
  %wide = arith.extf %narrow : bf16 to f32
  %zero = arith.constant dense<0.0> : tensor<8x8xf32>
  %p = linalg.matmul ins(%a, %b : tensor<8x16xbf16>, tensor<16x8xbf16>) outs(%zero : tensor<8x8xf32>) -> tensor<8x8xf32>
  %y = linalg.generic {indexing_maps = [#each], iterator_types = ["parallel", "parallel"]} outs(%p : tensor<8x8xf32>) {
  ^bb0(%x: f32):
    %scaled = arith.mulf %x, %wide : f32
    linalg.yield %scaled : f32
  } -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}

func.func @dispatch_region(%a: tensor<8x16xbf16>, %b: tensor<16x8xbf16>) -> tensor<8x8xf32> {
  %y = flow.dispatch.region -> (tensor<8x8xf32>) {
    %zero = arith.constant dense<0.0> : tensor<8x8xf32>
    %p = linalg.matmul ins(%a, %b : tensor<8x16xbf16>, tensor<16x8xbf16>) outs(%zero : tensor<8x8xf32>) -> tensor<8x8xf32>
    flow.return %p : tensor<8x8xf32>
  }
  return %y : tensor<8x8xf32>
}

func.func @packed_mask(%q: tensor<1x8x16xbf16>, %k: tensor<1x8x16xbf16>, %v: tensor<1x8x16xbf16>, %bits: tensor<8xi8>) -> tensor<1x8x16xbf16> {
  %mask = flow.tensor.bitcast %bits : tensor<8xi8> -> !packed
  %scale = arith.constant 0.25 : f32
  %empty = tensor.empty() : tensor<1x8x16xbf16>
  %y = iree_linalg_ext.attention <indexing_maps = [
      affine_map<(b, m, n, d, t) -> (b, m, d)>, affine_map<(b, m, n, d, t) -> (b, t, d)>,
      affine_map<(b, m, n, d, t) -> (b, t, n)>, affine_map<(b, m, n, d, t) -> ()>,
      affine_map<(b, m, n, d, t) -> (b, m, t)>, affine_map<(b, m, n, d, t) -> (b, m, n)>]>
    ins(%q, %k, %v, %scale, %mask : tensor<1x8x16xbf16>, tensor<1x8x16xbf16>, tensor<1x8x16xbf16>, f32, !packed)
    outs(%empty : tensor<1x8x16xbf16>) {
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  } -> tensor<1x8x16xbf16>
  return %y : tensor<1x8x16xbf16>
}
