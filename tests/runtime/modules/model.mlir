// An integer product of run-time size.
func.func @main(%a: tensor<?x?xi8>, %b: tensor<?x32xi8>) -> tensor<?x32xi32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %m = tensor.dim %a, %c0 : tensor<?x?xi8>
  %empty = tensor.empty(%m) : tensor<?x32xi32>
  %zeros = linalg.fill ins(%zero : i32) outs(%empty : tensor<?x32xi32>) -> tensor<?x32xi32>
  %y = linalg.matmul ins(%a, %b : tensor<?x?xi8>, tensor<?x32xi8>) outs(%zeros : tensor<?x32xi32>) -> tensor<?x32xi32>
  return %y : tensor<?x32xi32>
}

// Three products in a row: i8, then f32, which stays on the CPU, then bf16.
func.func @chain(%a: tensor<16x32xi8>, %b: tensor<32x16xi8>, %c: tensor<16x16xf32>, %d: tensor<16x16xbf16>) -> tensor<16x16xf32> {
  %zeros_i32 = arith.constant dense<0> : tensor<16x16xi32>
  %zeros = arith.constant dense<0.0> : tensor<16x16xf32>
  %0 = linalg.matmul ins(%a, %b : tensor<16x32xi8>, tensor<32x16xi8>) outs(%zeros_i32 : tensor<16x16xi32>) -> tensor<16x16xi32>
  %1 = arith.sitofp %0 : tensor<16x16xi32> to tensor<16x16xf32>
  %2 = linalg.matmul ins(%1, %c : tensor<16x16xf32>, tensor<16x16xf32>) outs(%zeros : tensor<16x16xf32>) -> tensor<16x16xf32>
  %3 = arith.truncf %2 : tensor<16x16xf32> to tensor<16x16xbf16>
  %4 = linalg.matmul ins(%3, %d : tensor<16x16xbf16>, tensor<16x16xbf16>) outs(%zeros : tensor<16x16xf32>) -> tensor<16x16xf32>
  return %4 : tensor<16x16xf32>
}
