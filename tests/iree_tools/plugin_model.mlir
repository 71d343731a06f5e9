// A product of run-time size, on rows of %a that start at a run-time place.
func.func @rows(%a: tensor<?x?xi8>, %b: tensor<?x32xi8>, %from: tensor<i32>) -> tensor<?x32xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %from_i32 = tensor.extract %from[] : tensor<i32>
  %first = arith.index_cast %from_i32 : i32 to index
  %all = tensor.dim %a, %c0 : tensor<?x?xi8>
  %k = tensor.dim %a, %c1 : tensor<?x?xi8>
  %m = arith.subi %all, %first : index
  %rows = tensor.extract_slice %a[%first, 0] [%m, %k] [1, 1] : tensor<?x?xi8> to tensor<?x?xi8>
  %empty = tensor.empty(%m) : tensor<?x32xi32>
  %zeros = linalg.fill ins(%zero : i32) outs(%empty : tensor<?x32xi32>) -> tensor<?x32xi32>
  %y = linalg.matmul ins(%rows, %b : tensor<?x?xi8>, tensor<?x32xi8>) outs(%zeros : tensor<?x32xi32>) -> tensor<?x32xi32>
  return %y : tensor<?x32xi32>
}

// NPU, CPU, NPU, with stored weights. The second product has a third operand,
// and reads a slice at an odd offset.
func.func @layers(%a: tensor<3x4xi8>, %b: tensor<4x32xi8>) -> (tensor<3x32xi32>, tensor<2x2xi32>) {
  %weights = arith.constant dense<[[1, -2], [3, 4], [-5, 6]]> : tensor<3x2xi8>
  %zeros = arith.constant dense<0> : tensor<3x32xi32>
  %addends = arith.constant dense<[[10, 20], [30, 40]]> : tensor<2x2xi32>
  %first = linalg.matmul ins(%a, %b : tensor<3x4xi8>, tensor<4x32xi8>) outs(%zeros : tensor<3x32xi32>) -> tensor<3x32xi32>
  %empty = tensor.empty() : tensor<3x32xi8>
  %mirrored = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      outs(%empty : tensor<3x32xi8>) {
  ^bb0(%unused: i8):
    %last = arith.constant 31 : index
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %opposite = arith.subi %last, %j : index
    %sum = tensor.extract %first[%i, %opposite] : tensor<3x32xi32>
    %byte = arith.trunci %sum : i32 to i8
    linalg.yield %byte : i8
  } -> tensor<3x32xi8>
  %slice = tensor.extract_slice %mirrored[1, 5] [2, 3] [1, 1] : tensor<3x32xi8> to tensor<2x3xi8>
  %second = linalg.matmul ins(%slice, %weights : tensor<2x3xi8>, tensor<3x2xi8>) outs(%addends : tensor<2x2xi32>) -> tensor<2x2xi32>
  return %first, %second : tensor<3x32xi32>, tensor<2x2xi32>
}
