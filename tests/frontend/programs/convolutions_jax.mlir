func.func @grouped(%x: tensor<2x9x8x20xbf16>, %w: tensor<3x2x10x6xbf16>) -> tensor<2x5x8x6xf32> {
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
    window = {stride = [2, 1], pad = [[1, 1], [0, 2]], rhs_dilate = [1, 2]}
    {batch_group_count = 1 : i64, feature_group_count = 2 : i64}
    : (tensor<2x9x8x20xbf16>, tensor<3x2x10x6xbf16>) -> tensor<2x5x8x6xf32>
  return %y : tensor<2x5x8x6xf32>
}

func.func @depthwise(%x: tensor<1x9x8x20xbf16>, %w: tensor<3x3x1x20xbf16>) -> tensor<1x9x8x20xbf16> {
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
    window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 20 : i64}
    : (tensor<1x9x8x20xbf16>, tensor<3x3x1x20xbf16>) -> tensor<1x9x8x20xbf16>
  return %y : tensor<1x9x8x20xbf16>
}

func.func @reversed(%x: tensor<1x20x9x8xbf16>, %w: tensor<4x20x3x3xbf16>) -> tensor<1x4x7x6xf32> {
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1],
    window = {reverse = [true, false]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
    : (tensor<1x20x9x8xbf16>, tensor<4x20x3x3xbf16>) -> tensor<1x4x7x6xf32>
  return %y : tensor<1x4x7x6xf32>
}

func.func @pool(%x: tensor<1x9x8x20xbf16>) -> tensor<1x5x4x20xbf16> {
  %lowest = stablehlo.constant dense<0xFF80> : tensor<bf16>
  %y = "stablehlo.reduce_window"(%x, %lowest) <{
    window_dimensions = array<i64: 1, 3, 3, 1>, window_strides = array<i64: 1, 2, 2, 1>,
    padding = dense<[[0, 0], [1, 1], [0, 1], [0, 0]]> : tensor<4x2xi64>}> ({
  ^bb0(%a: tensor<bf16>, %b: tensor<bf16>):
    %larger = stablehlo.maximum %a, %b : tensor<bf16>
    stablehlo.return %larger : tensor<bf16>
  }) : (tensor<1x9x8x20xbf16>, tensor<bf16>) -> tensor<1x5x4x20xbf16>
  return %y : tensor<1x5x4x20xbf16>
}
