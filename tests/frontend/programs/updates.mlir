// Tensors that IREE may update in place, around a product that reads or makes them.
!m = tensor<4x4xi32>
!row = tensor<1x4xi32>

util.global private mutable @state = dense<1> : !m

func.func private @product(%a: !m, %b: !m) -> !m {
  %zero = arith.constant dense<0> : !m
  %y = linalg.matmul ins(%a, %b : !m, !m) outs(%zero : !m) -> !m
  return %y : !m
}

func.func @update_before(%a: !m, %b: !m, %row: !row) -> (!m, !m) {
  %sum = arith.addi %a, %b : !m
  %updated = tensor.insert_slice %row into %sum[1, 0] [1, 4] [1, 1] : !row into !m
  %y = call @product(%sum, %b) : (!m, !m) -> !m
  return %y, %updated : !m, !m
}

func.func @update_after(%a: !m, %b: !m, %row: !row) -> (!m, !m) {
  %sum = arith.addi %a, %b : !m
  %y = call @product(%sum, %b) : (!m, !m) -> !m
  %updated = tensor.insert_slice %row into %sum[1, 0] [1, 4] [1, 1] : !row into !m
  return %y, %updated : !m, !m
}

func.func @update_result(%a: !m, %b: !m, %row: !row) -> (!m, !m) {
  %y = call @product(%a, %b) : (!m, !m) -> !m
  %updated = tensor.insert_slice %row into %y[1, 0] [1, 4] [1, 1] : !row into !m
  %z = call @product(%y, %updated) : (!m, !m) -> !m
  return %y, %z : !m, !m
}

func.func @update_state(%b: !m, %row: !row) -> !m {
  %old = util.global.load @state : !m
  %new = tensor.insert_slice %row into %old[1, 0] [1, 4] [1, 1] : !row into !m
  util.global.store %new, @state : !m
  %y = call @product(%old, %b) : (!m, !m) -> !m
  return %y : !m
}

func.func @update_state_after(%b: !m, %row: !row) -> !m {
  %old = util.global.load @state : !m
  %y = call @product(%old, %b) : (!m, !m) -> !m
  %new = tensor.insert_slice %row into %old[1, 0] [1, 4] [1, 1] : !row into !m
  util.global.store %new, @state : !m
  return %y : !m
}

func.func @update_in_loop(%a: !m, %b: !m, %row: !row, %n: index) -> (!m, !m) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %s = arith.addi %a, %b : !m
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%x = %s, %w = %b) -> (!m, !m) {
    %y = func.call @product(%x, %w) : (!m, !m) -> !m
    %u = tensor.insert_slice %row into %x[%i, 0] [1, 4] [1, 1] : !row into !m
    scf.yield %u, %y : !m, !m
  }
  return %r#0, %r#1 : !m, !m
}

func.func @update_argument(%a: !m, %b: !m, %row: !row) -> (!m, !m) {
  %updated = tensor.insert_slice %row into %a[1, 0] [1, 4] [1, 1] : !row into !m
  %y = call @product(%updated, %b) : (!m, !m) -> !m
  return %a, %y : !m, !m
}

func.func @update_reshaped(%a: !m, %b: !m, %row: !row) -> (!m, tensor<16xi32>) {
  %y = call @product(%a, %b) : (!m, !m) -> !m
  %flat = tensor.collapse_shape %y [[0, 1]] : !m into tensor<16xi32>
  %run = tensor.collapse_shape %row [[0, 1]] : !row into tensor<4xi32>
  %updated = tensor.insert_slice %run into %flat[4] [4] [1] : tensor<4xi32> into tensor<16xi32>
  return %y, %updated : !m, tensor<16xi32>
}

// No product: a dispatch on the CPU that accumulates into the argument.
func.func @accumulate_into_argument(%a: !m, %v: tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>) {
  %sums = linalg.reduce { arith.addi } ins(%a : !m) outs(%v : tensor<4xi32>) dimensions = [1]
  return %v, %sums : tensor<4xi32>, tensor<4xi32>
}

func.func @update_dynamic(%a: tensor<?x4xi32>, %b: !m, %row: !row) -> (tensor<?x4xi32>, tensor<?x4xi32>) {
  %y = linalg.matmul ins(%a, %b : tensor<?x4xi32>, !m) outs(%a : tensor<?x4xi32>) -> tensor<?x4xi32>
  %updated = tensor.insert_slice %row into %y[1, 0] [1, 4] [1, 1] : !row into tensor<?x4xi32>
  return %y, %updated : tensor<?x4xi32>, tensor<?x4xi32>
}

func.func @insert_elements(%a: tensor<?x4xi32>, %flags: tensor<4xi1>, %one: tensor<i32>, %at: index, %value: i32)
    -> (tensor<?x4xi32>, tensor<4xi1>, tensor<i32>) {
  %true = arith.constant true
  %0 = tensor.insert %value into %a[%at, %at] : tensor<?x4xi32>
  %1 = tensor.insert %true into %flags[%at] : tensor<4xi1>
  %2 = tensor.insert %value into %one[] : tensor<i32>
  return %0, %1, %2 : tensor<?x4xi32>, tensor<4xi1>, tensor<i32>
}

func.func @update_element(%a: !m, %b: !m, %row: !row) -> (!m, !m) {
  %c1 = arith.constant 1 : index
  %seven = arith.constant 7 : i32
  %y = call @product(%a, %b) : (!m, !m) -> !m
  %updated = tensor.insert %seven into %y[%c1, %c1] : !m
  return %y, %updated : !m, !m
}

// Both updates start from one tensor, which the CPU makes from no other.
func.func @update_positions(%a: !m, %b: !m, %row: !row) -> (!m, !m, !m) {
  %empty = tensor.empty() : !m
  %columns = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]} outs(%empty : !m) {
  ^bb0(%unused: i32):
    %j = linalg.index 1 : index
    %column = arith.index_cast %j : index to i32
    linalg.yield %column : i32
  } -> !m
  %first = tensor.insert_slice %row into %columns[1, 0] [1, 4] [1, 1] : !row into !m
  %y = call @product(%first, %b) : (!m, !m) -> !m
  %second = tensor.insert_slice %row into %columns[2, 0] [1, 4] [1, 1] : !row into !m
  return %first, %y, %second : !m, !m, !m
}

func.func @two_scans(%x: tensor<4x4xbf16>) -> (tensor<4x4xbf16>, tensor<4x4xbf16>) {
  %zeros = arith.constant dense<0.0> : tensor<4xbf16>
  %empty = tensor.empty() : tensor<4x4xbf16>
  %down:2 = iree_linalg_ext.scan dimension(0) inclusive(true) ins(%x : tensor<4x4xbf16>)
      outs(%empty, %zeros : tensor<4x4xbf16>, tensor<4xbf16>) {
  ^bb0(%sum: bf16, %term: bf16):
    %next = arith.addf %sum, %term : bf16
    iree_linalg_ext.yield %next : bf16
  } -> tensor<4x4xbf16>, tensor<4xbf16>
  %across:2 = iree_linalg_ext.scan dimension(1) inclusive(true) ins(%x : tensor<4x4xbf16>)
      outs(%empty, %zeros : tensor<4x4xbf16>, tensor<4xbf16>) {
  ^bb0(%sum: bf16, %term: bf16):
    %next = arith.addf %sum, %term : bf16
    iree_linalg_ext.yield %next : bf16
  } -> tensor<4x4xbf16>, tensor<4xbf16>
  return %down#0, %across#0 : tensor<4x4xbf16>, tensor<4x4xbf16>
}
