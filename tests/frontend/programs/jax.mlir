// One function for each way in which StableHLO spells a product.
func.func @einsum(%a: tensor<2x3x4x5xbf16>, %b: tensor<6x5x4xbf16>) -> tensor<6x2x3xf32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [2, 3] x [2, 1] : (tensor<2x3x4x5xbf16>, tensor<6x5x4xbf16>) -> tensor<2x3x6xf32>
  %1 = stablehlo.transpose %0, dims = [2, 0, 1] : (tensor<2x3x6xf32>) -> tensor<6x2x3xf32>
  return %1 : tensor<6x2x3xf32>
}
func.func @inner_batch(%a: tensor<7x3x8xbf16>, %b: tensor<5x3x8xbf16>) -> tensor<3x7x5xf32> {
  %0 = stablehlo.dot_general %a, %b, batching_dims = [1] x [1], contracting_dims = [2] x [2] : (tensor<7x3x8xbf16>, tensor<5x3x8xbf16>) -> tensor<3x7x5xf32>
  return %0 : tensor<3x7x5xf32>
}
func.func @dot(%a: tensor<300xbf16>, %b: tensor<300xbf16>) -> tensor<bf16> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [0] x [0] : (tensor<300xbf16>, tensor<300xbf16>) -> tensor<bf16>
  return %0 : tensor<bf16>
}
func.func @matvec(%a: tensor<9x30xbf16>, %b: tensor<30xbf16>) -> tensor<9xf32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<9x30xbf16>, tensor<30xbf16>) -> tensor<9xf32>
  return %0 : tensor<9xf32>
}
func.func @wrapping(%a: tensor<8x64xi8>, %b: tensor<64x4xi8>) -> tensor<8x4xi8> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<8x64xi8>, tensor<64x4xi8>) -> tensor<8x4xi8>
  return %0 : tensor<8x4xi8>
}
func.func @unsigned_by_signed(%a: tensor<8x64xui8>, %b: tensor<64x4xi8>) -> tensor<8x4xi32> {
  %0 = stablehlo.convert %a : (tensor<8x64xui8>) -> tensor<8x64xi32>
  %1 = stablehlo.convert %b : (tensor<64x4xi8>) -> tensor<64x4xi32>
  %2 = stablehlo.dot_general %0, %1, contracting_dims = [1] x [0] : (tensor<8x64xi32>, tensor<64x4xi32>) -> tensor<8x4xi32>
  return %2 : tensor<8x4xi32>
}
func.func @unsigned(%a: tensor<8x64xui8>, %b: tensor<64x4xui8>) -> tensor<8x4xui32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<8x64xui8>, tensor<64x4xui8>) -> tensor<8x4xui32>
  return %0 : tensor<8x4xui32>
}
func.func @mixed_widths(%a: tensor<8x64xi16>, %b: tensor<64x4xi8>) -> tensor<8x4xi32> {
  %0 = stablehlo.convert %a : (tensor<8x64xi16>) -> tensor<8x64xi32>
  %1 = stablehlo.convert %b : (tensor<64x4xi8>) -> tensor<64x4xi32>
  %2 = stablehlo.dot_general %0, %1, contracting_dims = [1] x [0] : (tensor<8x64xi32>, tensor<64x4xi32>) -> tensor<8x4xi32>
  return %2 : tensor<8x4xi32>
}
func.func @zero_point(%a: tensor<8x64xui8>, %b: tensor<64x4xi8>) -> tensor<8x4xi32> {
  %zero = stablehlo.constant dense<7> : tensor<8x64xi32>
  %0 = stablehlo.convert %a : (tensor<8x64xui8>) -> tensor<8x64xi32>
  %1 = stablehlo.subtract %0, %zero : tensor<8x64xi32>
  %2 = stablehlo.convert %b : (tensor<64x4xi8>) -> tensor<64x4xi32>
  %3 = stablehlo.dot_general %1, %2, contracting_dims = [1] x [0] : (tensor<8x64xi32>, tensor<64x4xi32>) -> tensor<8x4xi32>
  return %3 : tensor<8x4xi32>
}
func.func @widened(%a: tensor<8x64xbf16>, %b: tensor<4x64xi8>) -> tensor<8x4xf32> {
  %0 = stablehlo.convert %a : (tensor<8x64xbf16>) -> tensor<8x64xf32>
  %1 = stablehlo.convert %b : (tensor<4x64xi8>) -> tensor<4x64xf32>
  %2 = stablehlo.dot_general %0, %1, contracting_dims = [1] x [1] : (tensor<8x64xf32>, tensor<4x64xf32>) -> tensor<8x4xf32>
  return %2 : tensor<8x4xf32>
}
func.func @moving_slice(%a: tensor<20x40xbf16>, %b: tensor<16x4xbf16>, %at: tensor<i32>) -> tensor<8x4xf32> {
  %0 = stablehlo.dynamic_slice %a, %at, %at, sizes = [8, 16] : (tensor<20x40xbf16>, tensor<i32>, tensor<i32>) -> tensor<8x16xbf16>
  %1 = stablehlo.dot_general %0, %b, contracting_dims = [1] x [0] : (tensor<8x16xbf16>, tensor<16x4xbf16>) -> tensor<8x4xf32>
  return %1 : tensor<8x4xf32>
}
func.func @masked(%a: tensor<8x16xbf16>, %b: tensor<16x4xbf16>, %keep: tensor<8x4xi1>, %other: tensor<f32>) -> (tensor<8x4xf32>, tensor<8x4xi1>) {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<8x16xbf16>, tensor<16x4xbf16>) -> tensor<8x4xf32>
  %1 = stablehlo.broadcast_in_dim %other, dims = [] : (tensor<f32>) -> tensor<8x4xf32>
  %2 = stablehlo.select %keep, %0, %1 : tensor<8x4xi1>, tensor<8x4xf32>
  %3 = stablehlo.compare GT, %0, %1 : (tensor<8x4xf32>, tensor<8x4xf32>) -> tensor<8x4xi1>
  return %2, %3 : tensor<8x4xf32>, tensor<8x4xi1>
}
func.func @sine(%a: tensor<8x16xbf16>, %b: tensor<16x4xbf16>, %c: tensor<8x4xf32>) -> tensor<8x4xf32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<8x16xbf16>, tensor<16x4xbf16>) -> tensor<8x4xf32>
  %1 = stablehlo.add %0, %c : tensor<8x4xf32>
  %2 = stablehlo.atan2 %1, %c : tensor<8x4xf32>
  return %2 : tensor<8x4xf32>
}
func.func @five_addends(%a: tensor<8x16xbf16>, %b: tensor<16x4xbf16>, %c0: tensor<8x4xf32>, %c1: tensor<8x4xf32>, %c2: tensor<8x4xf32>, %c3: tensor<8x4xf32>, %c4: tensor<8x4xf32>) -> tensor<8x4xf32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<8x16xbf16>, tensor<16x4xbf16>) -> tensor<8x4xf32>
  %1 = stablehlo.add %0, %c0 : tensor<8x4xf32>
  %2 = stablehlo.add %1, %c1 : tensor<8x4xf32>
  %3 = stablehlo.add %2, %c2 : tensor<8x4xf32>
  %4 = stablehlo.add %3, %c3 : tensor<8x4xf32>
  %5 = stablehlo.add %4, %c4 : tensor<8x4xf32>
  return %5 : tensor<8x4xf32>
}
func.func @plus_own_transpose(%a: tensor<8x16xbf16>, %b: tensor<16x8xbf16>) -> tensor<8x8xf32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<8x16xbf16>, tensor<16x8xbf16>) -> tensor<8x8xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<8x8xf32>) -> tensor<8x8xf32>
  %2 = stablehlo.subtract %0, %1 : tensor<8x8xf32>
  return %2 : tensor<8x8xf32>
}
func.func @gram(%a: tensor<8x16xbf16>) -> tensor<8x8xf32> {
  %0 = stablehlo.dot_general %a, %a, contracting_dims = [1] x [1] : (tensor<8x16xbf16>, tensor<8x16xbf16>) -> tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}
func.func @grouped(%a: tensor<6x4x8xbf16>, %b: tensor<2x8x5xbf16>) -> tensor<6x4x5xf32> {
  %0 = stablehlo.broadcast_in_dim %b, dims = [0, 2, 3] : (tensor<2x8x5xbf16>) -> tensor<2x3x8x5xbf16>
  %1 = stablehlo.reshape %0 : (tensor<2x3x8x5xbf16>) -> tensor<6x8x5xbf16>
  %2 = stablehlo.dot_general %a, %1, batching_dims = [0] x [0], contracting_dims = [2] x [1] : (tensor<6x4x8xbf16>, tensor<6x8x5xbf16>) -> tensor<6x4x5xf32>
  return %2 : tensor<6x4x5xf32>
}
func.func @clashing_reshapes(%a: tensor<2x4x3xbf16>, %b: tensor<3x5x2xbf16>) -> tensor<4x5xf32> {
  %0 = stablehlo.transpose %a, dims = [1, 0, 2] : (tensor<2x4x3xbf16>) -> tensor<4x2x3xbf16>
  %1 = stablehlo.reshape %0 : (tensor<4x2x3xbf16>) -> tensor<4x6xbf16>
  %2 = stablehlo.transpose %b, dims = [1, 0, 2] : (tensor<3x5x2xbf16>) -> tensor<5x3x2xbf16>
  %3 = stablehlo.reshape %2 : (tensor<5x3x2xbf16>) -> tensor<5x6xbf16>
  %4 = stablehlo.dot_general %1, %3, contracting_dims = [1] x [1] : (tensor<4x6xbf16>, tensor<5x6xbf16>) -> tensor<4x5xf32>
  return %4 : tensor<4x5xf32>
}
func.func @convolution(%a: tensor<1x9x512xbf16>, %b: tensor<3x512x2xbf16>) -> tensor<1x7x2xbf16> {
  %0 = stablehlo.convolution(%a, %b) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x9x512xbf16>, tensor<3x512x2xbf16>) -> tensor<1x7x2xbf16>
  return %0 : tensor<1x7x2xbf16>
}
func.func @long_sum(%a: tensor<2x4096xbf16>) -> tensor<2xbf16> {
  %zero = stablehlo.constant dense<0.0> : tensor<bf16>
  %0 = stablehlo.reduce(%a init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<2x4096xbf16>, tensor<bf16>) -> tensor<2xbf16>
  return %0 : tensor<2xbf16>
}
func.func @scan(%x: tensor<4x8xbf16>, %w: tensor<3x8x8xbf16>) -> tensor<4x8xbf16> {
  %c0 = stablehlo.constant dense<0> : tensor<i32>
  %c1 = stablehlo.constant dense<1> : tensor<i32>
  %c3 = stablehlo.constant dense<3> : tensor<i32>
  %0:2 = stablehlo.while(%i = %c0, %h = %x) : tensor<i32>, tensor<4x8xbf16>
  cond {
    %more = stablehlo.compare LT, %i, %c3 : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %1 = stablehlo.dynamic_slice %w, %i, %c0, %c0, sizes = [1, 8, 8] : (tensor<3x8x8xbf16>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<1x8x8xbf16>
    %2 = stablehlo.reshape %1 : (tensor<1x8x8xbf16>) -> tensor<8x8xbf16>
    %3 = stablehlo.dot_general %h, %2, contracting_dims = [1] x [0] : (tensor<4x8xbf16>, tensor<8x8xbf16>) -> tensor<4x8xbf16>
    %4 = func.call @activation(%3) : (tensor<4x8xbf16>) -> tensor<4x8xbf16>
    %5 = stablehlo.add %i, %c1 : tensor<i32>
    stablehlo.return %5, %4 : tensor<i32>, tensor<4x8xbf16>
  }
  return %0#1 : tensor<4x8xbf16>
}
func.func private @activation(%x: tensor<4x8xbf16>) -> tensor<4x8xbf16> {
  %0 = stablehlo.tanh %x : tensor<4x8xbf16>
  return %0 : tensor<4x8xbf16>
}
func.func @complement(%a: tensor<3x8xbf16>, %w: tensor<8x4xbf16>) -> tensor<3x4xbf16> {
  %0 = stablehlo.dot_general %a, %w, contracting_dims = [1] x [0] : (tensor<3x8xbf16>, tensor<8x4xbf16>) -> tensor<3x4xbf16>
  %cst = stablehlo.constant dense<0.5> : tensor<bf16>
  %half = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<bf16>) -> tensor<3x4xbf16>
  %halved = stablehlo.multiply %half, %0 : tensor<3x4xbf16>
  %negated = stablehlo.negate %halved : tensor<3x4xbf16>
  %1 = chlo.erfc %negated : tensor<3x4xbf16> -> tensor<3x4xbf16>
  %2 = stablehlo.multiply %halved, %1 : tensor<3x4xbf16>
  return %2 : tensor<3x4xbf16>
}
func.func @errors(%a: tensor<64xf32>, %b: tensor<64xbf16>) -> (tensor<64xf32>, tensor<64xbf16>) {
  %0 = chlo.erf %a : tensor<64xf32> -> tensor<64xf32>
  %1 = chlo.erfc %0 : tensor<64xf32> -> tensor<64xf32>
  %2 = chlo.erfc %b : tensor<64xbf16> -> tensor<64xbf16>
  return %1, %2 : tensor<64xf32>, tensor<64xbf16>
}
func.func @no_terms(%a: tensor<3x0xbf16>, %w: tensor<0x4xbf16>) -> tensor<3x4xbf16> {
  %0 = stablehlo.dot_general %a, %w, contracting_dims = [1] x [0] : (tensor<3x0xbf16>, tensor<0x4xbf16>) -> tensor<3x4xbf16>
  %1 = stablehlo.exponential %0 : tensor<3x4xbf16>
  return %1 : tensor<3x4xbf16>
}
