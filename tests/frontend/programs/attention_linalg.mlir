#all = affine_map<(i, j) -> (i, j)>

util.global private @lower = dense<[[1.0, 0.0, 0.0, 0.0], [1.0, 1.0, 0.0, 0.0],
                                    [1.0, 1.0, 1.0, 0.0], [1.0, 1.0, 1.0, 1.0]]> : tensor<4x4xf32>

// The scores start from a bias, and the causal mask is a stored buffer.
func.func @named_ops(%q: tensor<4x32xbf16>, %k: tensor<32x4xbf16>, %v: tensor<4x32xbf16>,
                     %bias: tensor<4x4xf32>) -> tensor<4x32xf32> {
  %zero = arith.constant 0.0 : f32
  %hidden = arith.constant 0xFF800000 : f32
  %lower = util.global.load @lower : tensor<4x4xf32>
  %scores = linalg.matmul ins(%q, %k : tensor<4x32xbf16>, tensor<32x4xbf16>)
                          outs(%bias : tensor<4x4xf32>) -> tensor<4x4xf32>
  %masked = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%lower : tensor<4x4xf32>) outs(%scores : tensor<4x4xf32>) {
  ^bb0(%keep: f32, %score: f32):
    %is_hidden = arith.cmpf oeq, %keep, %zero : f32
    %changed = arith.select %is_hidden, %hidden, %score : f32
    linalg.yield %changed : f32
  } -> tensor<4x4xf32>
  %empty = tensor.empty() : tensor<4x4xf32>
  %weights = linalg.softmax dimension(1) ins(%masked : tensor<4x4xf32>)
                            outs(%empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %narrow = arith.truncf %weights : tensor<4x4xf32> to tensor<4x4xbf16>
  %zeros = arith.constant dense<0.0> : tensor<4x32xf32>
  %result = linalg.matmul ins(%narrow, %v : tensor<4x4xbf16>, tensor<4x32xbf16>)
                          outs(%zeros : tensor<4x32xf32>) -> tensor<4x32xf32>
  return %result : tensor<4x32xf32>
}

// The op's region hides each key from the queries up to its own, so the first row is empty.
func.func @region(%q: tensor<9x32xbf16>, %k: tensor<12x32xbf16>, %v: tensor<12x16xbf16>)
    -> tensor<9x16xbf16> {
  %scale = arith.constant 0.25 : f32
  %hidden = arith.constant 0xFF800000 : f32
  %empty = tensor.empty() : tensor<9x16xbf16>
  %result = iree_linalg_ext.attention <indexing_maps = [
      affine_map<(i, d, j, e) -> (i, d)>, affine_map<(i, d, j, e) -> (j, d)>,
      affine_map<(i, d, j, e) -> (j, e)>, affine_map<(i, d, j, e) -> ()>,
      affine_map<(i, d, j, e) -> (i, e)>]>
      ins(%q, %k, %v, %scale : tensor<9x32xbf16>, tensor<12x32xbf16>, tensor<12x16xbf16>, f32)
      outs(%empty : tensor<9x16xbf16>) {
  ^bb0(%score: f32):
    %i = iree_linalg_ext.index 0 : index
    %j = iree_linalg_ext.index 2 : index
    %is_seen = arith.cmpi slt, %j, %i : index
    %capped = math.tanh %score : f32
    %changed = arith.select %is_seen, %capped, %hidden : f32
    iree_linalg_ext.yield %changed : f32
  } -> tensor<9x16xbf16>
  return %result : tensor<9x16xbf16>
}
