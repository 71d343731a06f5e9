func.func @linear(%x: tensor<16x2048xbf16>, %w: tensor<2048x32xbf16>, %bias: tensor<32xf32>) -> tensor<16x32xf32> {
  %0 = stablehlo.dot %x, %w : (tensor<16x2048xbf16>, tensor<2048x32xbf16>) -> tensor<16x32xf32>
  %1 = stablehlo.broadcast_in_dim %bias, dims = [1] : (tensor<32xf32>) -> tensor<16x32xf32>
  %2 = stablehlo.add %0, %1 : tensor<16x32xf32>
  return %2 : tensor<16x32xf32>
}

func.func @residual(%x: tensor<128x128xbf16>, %w: tensor<128x128xbf16>, %c: tensor<128x128xf32>) -> tensor<128x128xf32> {
  %0 = stablehlo.dot %x, %w : (tensor<128x128xbf16>, tensor<128x128xbf16>) -> tensor<128x128xf32>
  %1 = stablehlo.add %0, %c : tensor<128x128xf32>
  return %1 : tensor<128x128xf32>
}

func.func @attention(%q: tensor<128x64xbf16>, %kt: tensor<64x128xbf16>, %v: tensor<128x64xbf16>) -> tensor<128x64xbf16> {
  %0 = stablehlo.dot %q, %kt : (tensor<128x64xbf16>, tensor<64x128xbf16>) -> tensor<128x128xbf16>
  %scale = stablehlo.constant dense<0.125> : tensor<128x128xbf16>
  %1 = stablehlo.multiply %0, %scale : tensor<128x128xbf16>
  %empty = tensor.empty() : tensor<128x128xbf16>
  %2 = linalg.softmax dimension(1) ins(%1 : tensor<128x128xbf16>) outs(%empty : tensor<128x128xbf16>) -> tensor<128x128xbf16>
  %3 = stablehlo.dot %2, %v : (tensor<128x128xbf16>, tensor<128x64xbf16>) -> tensor<128x64xbf16>
  return %3 : tensor<128x64xbf16>
}

func.func @normalize(%x: tensor<8x16xf32>, %variance: tensor<16xf32>, %unused: tensor<4xf32>) -> tensor<8x16xf32> {
  %0 = stablehlo.rsqrt %variance : tensor<16xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [1] : (tensor<16xf32>) -> tensor<8x16xf32>
  %2 = stablehlo.multiply %x, %1 : tensor<8x16xf32>
  return %2 : tensor<8x16xf32>
}

func.func @integers(%a: tensor<8x8xi32>, %at: tensor<64xi32>, %divisor: tensor<8x8xi32>)
    -> (tensor<8x8xi32>, tensor<8xi32>, tensor<8x8xi32>) {
  %square = stablehlo.dot %a, %a : (tensor<8x8xi32>, tensor<8x8xi32>) -> tensor<8x8xi32>
  %first = stablehlo.slice %at [0:1] : (tensor<64xi32>) -> tensor<1xi32>
  %start = stablehlo.reshape %first : (tensor<1xi32>) -> tensor<i32>
  %some = stablehlo.dynamic_slice %at, %start, sizes = [8] : (tensor<64xi32>, tensor<i32>) -> tensor<8xi32>
  %remainder = stablehlo.remainder %divisor, %divisor : tensor<8x8xi32>
  return %square, %some, %remainder : tensor<8x8xi32>, tensor<8xi32>, tensor<8x8xi32>
}

// In bf16 the state would stay at 256. The bit cast must still see 16 bits.
util.global private mutable @total = dense<256.0> : tensor<2xbf16>
func.func @narrow(%x: tensor<2xbf16>, %steps: index) -> (tensor<2xbf16>, tensor<2xi16>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %start = util.global.load @total : tensor<2xbf16>
  %sum = scf.for %i = %zero to %steps step %one iter_args(%so_far = %start) -> tensor<2xbf16> {
    %next = arith.addf %so_far, %x : tensor<2xbf16>
    scf.yield %next : tensor<2xbf16>
  }
  util.global.store %sum, @total : tensor<2xbf16>
  %bits = arith.bitcast %x : tensor<2xbf16> to tensor<2xi16>
  return %sum, %bits : tensor<2xbf16>, tensor<2xi16>
}
