// Products as people write them by hand.
#lhs = affine_map<(m, n, k) -> (m, k)>
#rhs = affine_map<(m, n, k) -> (k, n)>
#out = affine_map<(m, n, k) -> (m, n)>
#same = affine_map<(m, n) -> (m, n)>
#product = {indexing_maps = [#lhs, #rhs, #out], iterator_types = ["parallel", "parallel", "reduction"]}

func.func @accumulate(%a: tensor<?x?xbf16>, %b: tensor<?x?xbf16>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<?x?xbf16>, tensor<?x?xbf16>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}
func.func @partly_static(%a: tensor<?x?xi8>, %b: tensor<16x4xi8>, %c: tensor<?x4xi32>) -> tensor<?x4xi32> {
  %0 = linalg.matmul ins(%a, %b : tensor<?x?xi8>, tensor<16x4xi8>) outs(%c : tensor<?x4xi32>) -> tensor<?x4xi32>
  return %0 : tensor<?x4xi32>
}
func.func @no_terms(%a: tensor<3x0xbf16>, %b: tensor<0x4xbf16>, %c: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<3x0xbf16>, tensor<0x4xbf16>) outs(%c : tensor<3x4xf32>) -> tensor<3x4xf32>
  return %0 : tensor<3x4xf32>
}
func.func @no_rows(%a: tensor<0x5xbf16>, %b: tensor<5x4xbf16>, %c: tensor<0x4xf32>) -> tensor<0x4xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<0x5xbf16>, tensor<5x4xbf16>) outs(%c : tensor<0x4xf32>) -> tensor<0x4xf32>
  return %0 : tensor<0x4xf32>
}
func.func @one_term(%a: tensor<3x1xbf16>, %b: tensor<1x4xbf16>, %c: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<3x1xbf16>, tensor<1x4xbf16>) outs(%c : tensor<3x4xf32>) -> tensor<3x4xf32>
  return %0 : tensor<3x4xf32>
}
func.func @quantized(%a: tensor<8x16xi8>, %b: tensor<16x4xi8>, %za: i32, %zb: i32) -> tensor<8x4xi32> {
  %c = arith.constant dense<0> : tensor<8x4xi32>
  %0 = linalg.quantized_matmul ins(%a, %b, %za, %zb : tensor<8x16xi8>, tensor<16x4xi8>, i32, i32) outs(%c : tensor<8x4xi32>) -> tensor<8x4xi32>
  return %0 : tensor<8x4xi32>
}
func.func @zero_points_inside(%a: tensor<8x16xi8>, %b: tensor<16x4xi8>, %zb: tensor<4xi8>) -> tensor<8x4xi32> {
  %c = arith.constant dense<5> : tensor<8x4xi32>
  %za = arith.constant 128 : i32
  %0 = linalg.generic {indexing_maps = [#lhs, #rhs, affine_map<(m, n, k) -> (n)>, #out], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b, %zb : tensor<8x16xi8>, tensor<16x4xi8>, tensor<4xi8>) outs(%c : tensor<8x4xi32>) {
  ^bb0(%x: i8, %y: i8, %z: i8, %sum: i32):
    %1 = arith.extui %x : i8 to i32
    %2 = arith.subi %1, %za : i32
    %3 = arith.extsi %y : i8 to i32
    %4 = arith.extsi %z : i8 to i32
    %5 = arith.subi %3, %4 : i32
    %6 = arith.muli %5, %2 : i32
    %7 = arith.addi %6, %sum : i32
    linalg.yield %7 : i32
  } -> tensor<8x4xi32>
  return %0 : tensor<8x4xi32>
}
func.func @wrapping_products(%a: tensor<8x16xi8>, %b: tensor<16x4xi8>) -> tensor<8x4xi32> {
  %c = arith.constant dense<0> : tensor<8x4xi32>
  %0 = linalg.generic #product ins(%a, %b : tensor<8x16xi8>, tensor<16x4xi8>) outs(%c : tensor<8x4xi32>) {
  ^bb0(%x: i8, %y: i8, %sum: i32):
    %1 = arith.muli %x, %y : i8
    %2 = arith.extsi %1 : i8 to i32
    %3 = arith.addi %sum, %2 : i32
    linalg.yield %3 : i32
  } -> tensor<8x4xi32>
  return %0 : tensor<8x4xi32>
}
func.func @twice_extended(%a: tensor<8x16xi8>, %b: tensor<16x4xi8>) -> tensor<8x4xi32> {
  %c = arith.constant dense<0> : tensor<8x4xi32>
  %wide = arith.extsi %a : tensor<8x16xi8> to tensor<8x16xi16>
  %0 = linalg.generic #product ins(%wide, %b : tensor<8x16xi16>, tensor<16x4xi8>) outs(%c : tensor<8x4xi32>) {
  ^bb0(%x: i16, %y: i8, %sum: i32):
    %1 = arith.extui %x : i16 to i32
    %2 = arith.extsi %y : i8 to i32
    %3 = arith.muli %1, %2 : i32
    %4 = arith.addi %sum, %3 : i32
    linalg.yield %4 : i32
  } -> tensor<8x4xi32>
  return %0 : tensor<8x4xi32>
}
func.func @wide_sums(%a: tensor<8x16xi32>, %b: tensor<16x4xi32>) -> tensor<8x4xi64> {
  %c = arith.constant dense<0> : tensor<8x4xi64>
  %0 = linalg.matmul ins(%a, %b : tensor<8x16xi32>, tensor<16x4xi32>) outs(%c : tensor<8x4xi64>) -> tensor<8x4xi64>
  return %0 : tensor<8x4xi64>
}
func.func @two_products(%a: tensor<8x16xbf16>, %b: tensor<16x4xbf16>, %d: tensor<16x4xbf16>) -> (tensor<8x4xf32>, tensor<8x4xf32>) {
  %c = arith.constant dense<0.0> : tensor<8x4xf32>
  %0:2 = linalg.generic {indexing_maps = [#lhs, #rhs, #rhs, #out, #out], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b, %d : tensor<8x16xbf16>, tensor<16x4xbf16>, tensor<16x4xbf16>) outs(%c, %c : tensor<8x4xf32>, tensor<8x4xf32>) {
  ^bb0(%x: bf16, %y: bf16, %z: bf16, %first: f32, %second: f32):
    %1 = arith.extf %x : bf16 to f32
    %2 = arith.extf %y : bf16 to f32
    %3 = arith.extf %z : bf16 to f32
    %4 = arith.mulf %1, %2 : f32
    %5 = arith.mulf %1, %3 : f32
    %6 = arith.addf %first, %4 : f32
    %7 = arith.addf %second, %5 : f32
    linalg.yield %6, %7 : f32, f32
  } -> (tensor<8x4xf32>, tensor<8x4xf32>)
  return %0#0, %0#1 : tensor<8x4xf32>, tensor<8x4xf32>
}
func.func @scaled(%a: tensor<8x16xbf16>, %b: tensor<16x4xbf16>, %scale: f32) -> tensor<8x4xf32> {
  %c = arith.constant dense<0.0> : tensor<8x4xf32>
  %0 = linalg.matmul ins(%a, %b : tensor<8x16xbf16>, tensor<16x4xbf16>) outs(%c : tensor<8x4xf32>) -> tensor<8x4xf32>
  %1 = linalg.generic {indexing_maps = [#same], iterator_types = ["parallel", "parallel"]} outs(%0 : tensor<8x4xf32>) {
  ^bb0(%x: f32):
    %2 = arith.mulf %x, %scale : f32
    linalg.yield %2 : f32
  } -> tensor<8x4xf32>
  return %1 : tensor<8x4xf32>
}
func.func @tensor_arithmetic(%a: tensor<8x16xbf16>, %b: tensor<16x4xbf16>, %d: tensor<8x4xf32>) -> tensor<8x4xf32> {
  %c = arith.constant dense<0.0> : tensor<8x4xf32>
  %0 = linalg.matmul ins(%a, %b : tensor<8x16xbf16>, tensor<16x4xbf16>) outs(%c : tensor<8x4xf32>) -> tensor<8x4xf32>
  %1 = arith.addf %0, %d : tensor<8x4xf32>
  %2 = arith.maximumf %1, %c : tensor<8x4xf32>
  return %2 : tensor<8x4xf32>
}
func.func @window(%a: tensor<?x40xi8>, %b: tensor<16x4xi8>, %row: index, %column: index) -> tensor<8x4xi32> {
  %c = arith.constant dense<0> : tensor<8x4xi32>
  %part = tensor.extract_slice %a[%row, %column] [8, 16] [2, 1] : tensor<?x40xi8> to tensor<8x16xi8>
  %0 = linalg.matmul ins(%part, %b : tensor<8x16xi8>, tensor<16x4xi8>) outs(%c : tensor<8x4xi32>) -> tensor<8x4xi32>
  return %0 : tensor<8x4xi32>
}
func.func @alternate(%x: tensor<4x4xi32>, %w: tensor<4x4xi32>, %trips: index) -> tensor<4x4xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zeros = arith.constant dense<0> : tensor<4x4xi32>
  %0 = scf.for %i = %c0 to %trips step %c1 iter_args(%h = %x) -> tensor<4x4xi32> {
    %parity = arith.remui %i, %c2 : index
    %is_even = arith.cmpi eq, %parity, %c0 : index
    %1 = scf.if %is_even -> tensor<4x4xi32> {
      %2 = linalg.matmul ins(%h, %w : tensor<4x4xi32>, tensor<4x4xi32>) outs(%zeros : tensor<4x4xi32>) -> tensor<4x4xi32>
      scf.yield %2 : tensor<4x4xi32>
    } else {
      %2 = arith.xori %h, %w : tensor<4x4xi32>
      scf.yield %2 : tensor<4x4xi32>
    }
    scf.yield %1 : tensor<4x4xi32>
  }
  return %0 : tensor<4x4xi32>
}
func.func @single(%a: tensor<?x16xf32>, %b: tensor<16x4xf32>, %c: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<?x16xf32>, tensor<16x4xf32>) outs(%c : tensor<?x4xf32>) -> tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}
func.func @double(%a: tensor<8x16xf64>, %b: tensor<16x4xf64>, %c: tensor<8x4xf64>) -> tensor<8x4xf64> {
  %0 = linalg.matmul ins(%a, %b : tensor<8x16xf64>, tensor<16x4xf64>) outs(%c : tensor<8x4xf64>) -> tensor<8x4xf64>
  return %0 : tensor<8x4xf64>
}
func.func @softmax(%a: tensor<2x8192xbf16>) -> tensor<2x8192xbf16> {
  %0 = linalg.softmax dimension(1) ins(%a : tensor<2x8192xbf16>) outs(%a : tensor<2x8192xbf16>) -> tensor<2x8192xbf16>
  return %0 : tensor<2x8192xbf16>
}

func.func @through_f8(%a: tensor<4x16xi8>, %b: tensor<16x4xbf16>) -> tensor<4x4xf32> {
  %rounded = arith.sitofp %a : tensor<4x16xi8> to tensor<4x16xf8E4M3FN>
  %wide = arith.extf %rounded : tensor<4x16xf8E4M3FN> to tensor<4x16xf32>
  %zero = arith.constant dense<0.0> : tensor<4x4xf32>
  %y = linalg.matmul ins(%wide, %b : tensor<4x16xf32>, tensor<16x4xbf16>)
      outs(%zero : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}
