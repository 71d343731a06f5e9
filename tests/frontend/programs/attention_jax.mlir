// Exported from JAX 0.10.2.
module {
  func.func public @window(%arg0: tensor<2x24x4x32xbf16>, %arg1: tensor<2x24x4x32xbf16>, %arg2: tensor<2x24x4x32xbf16>) -> (tensor<2x24x4x32xbf16> {jax.result_info = "result"}) {
    %c = stablehlo.constant dense<[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23]> : tensor<24xi32>
    %c_0 = stablehlo.constant dense<[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23]> : tensor<24xi32>
    %0 = stablehlo.reshape %arg0 : (tensor<2x24x4x32xbf16>) -> tensor<2x24x4x1x32xbf16>
    %1 = stablehlo.dot_general %0, %arg1, batching_dims = [0, 2] x [0, 2], contracting_dims = [4] x [3], precision = [DEFAULT, DEFAULT], algorithm = <lhs_precision_type = bf16, rhs_precision_type = bf16, accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false> : (tensor<2x24x4x1x32xbf16>, tensor<2x24x4x32xbf16>) -> tensor<2x4x24x1x24xf32>
    %cst = stablehlo.constant dense<0.176776692> : tensor<f32>
    %2 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<2x4x24x1x24xf32>
    %3 = stablehlo.multiply %1, %2 : tensor<2x4x24x1x24xf32>
    %c_1 = stablehlo.constant dense<true> : tensor<i1>
    %4 = stablehlo.broadcast_in_dim %c_1, dims = [] : (tensor<i1>) -> tensor<2x4x24x24xi1>
    %5 = stablehlo.broadcast_in_dim %c, dims = [0] : (tensor<24xi32>) -> tensor<24x1xi32>
    %6 = stablehlo.broadcast_in_dim %c_0, dims = [1] : (tensor<24xi32>) -> tensor<1x24xi32>
    %c_2 = stablehlo.constant dense<5> : tensor<i32>
    %7 = stablehlo.broadcast_in_dim %c_2, dims = [] : (tensor<i32>) -> tensor<1x24xi32>
    %8 = stablehlo.add %6, %7 : tensor<1x24xi32>
    %9 = stablehlo.broadcast_in_dim %5, dims = [0, 1] : (tensor<24x1xi32>) -> tensor<24x24xi32>
    %10 = stablehlo.broadcast_in_dim %8, dims = [0, 1] : (tensor<1x24xi32>) -> tensor<24x24xi32>
    %11 = stablehlo.compare LE, %9, %10, SIGNED : (tensor<24x24xi32>, tensor<24x24xi32>) -> tensor<24x24xi1>
    %12 = stablehlo.broadcast_in_dim %c, dims = [0] : (tensor<24xi32>) -> tensor<24x1xi32>
    %13 = stablehlo.broadcast_in_dim %c_0, dims = [1] : (tensor<24xi32>) -> tensor<1x24xi32>
    %c_3 = stablehlo.constant dense<2> : tensor<i32>
    %14 = stablehlo.broadcast_in_dim %c_3, dims = [] : (tensor<i32>) -> tensor<1x24xi32>
    %15 = stablehlo.subtract %13, %14 : tensor<1x24xi32>
    %16 = stablehlo.broadcast_in_dim %12, dims = [0, 1] : (tensor<24x1xi32>) -> tensor<24x24xi32>
    %17 = stablehlo.broadcast_in_dim %15, dims = [0, 1] : (tensor<1x24xi32>) -> tensor<24x24xi32>
    %18 = stablehlo.compare GE, %16, %17, SIGNED : (tensor<24x24xi32>, tensor<24x24xi32>) -> tensor<24x24xi1>
    %19 = stablehlo.and %18, %11 : tensor<24x24xi1>
    %20 = stablehlo.broadcast_in_dim %19, dims = [2, 3] : (tensor<24x24xi1>) -> tensor<1x1x24x24xi1>
    %21 = stablehlo.broadcast_in_dim %20, dims = [0, 1, 2, 3] : (tensor<1x1x24x24xi1>) -> tensor<2x4x24x24xi1>
    %22 = stablehlo.and %4, %21 : tensor<2x4x24x24xi1>
    %cst_4 = stablehlo.constant dense<-2.38197633E+38> : tensor<f32>
    %23 = call @window_where(%22, %3, %cst_4) : (tensor<2x4x24x24xi1>, tensor<2x4x24x1x24xf32>, tensor<f32>) -> tensor<1x2x4x24x24xf32>
    %cst_5 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %24 = stablehlo.reduce(%23 init: %cst_5) applies stablehlo.maximum across dimensions = [4] : (tensor<1x2x4x24x24xf32>, tensor<f32>) -> tensor<1x2x4x24xf32>
    %cst_6 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %25 = stablehlo.broadcast_in_dim %cst_6, dims = [] : (tensor<f32>) -> tensor<1x2x4x24xf32>
    %26 = stablehlo.maximum %25, %24 : tensor<1x2x4x24xf32>
    %27 = stablehlo.broadcast_in_dim %26, dims = [0, 1, 2, 3] : (tensor<1x2x4x24xf32>) -> tensor<1x2x4x24x1xf32>
    %28 = stablehlo.broadcast_in_dim %27, dims = [0, 1, 2, 3, 4] : (tensor<1x2x4x24x1xf32>) -> tensor<1x2x4x24x24xf32>
    %29 = stablehlo.subtract %23, %28 : tensor<1x2x4x24x24xf32>
    %30 = stablehlo.exponential %29 : tensor<1x2x4x24x24xf32>
    %cst_7 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %31 = stablehlo.reduce(%30 init: %cst_7) applies stablehlo.add across dimensions = [4] : (tensor<1x2x4x24x24xf32>, tensor<f32>) -> tensor<1x2x4x24xf32>
    %32 = stablehlo.broadcast_in_dim %31, dims = [0, 1, 2, 3] : (tensor<1x2x4x24xf32>) -> tensor<1x2x4x24x1xf32>
    %33 = stablehlo.broadcast_in_dim %32, dims = [0, 1, 2, 3, 4] : (tensor<1x2x4x24x1xf32>) -> tensor<1x2x4x24x24xf32>
    %34 = stablehlo.divide %30, %33 : tensor<1x2x4x24x24xf32>
    %35 = stablehlo.convert %34 : (tensor<1x2x4x24x24xf32>) -> tensor<1x2x4x24x24xbf16>
    %36 = stablehlo.dot_general %arg2, %35, batching_dims = [0, 2] x [1, 2], contracting_dims = [1] x [4], precision = [DEFAULT, DEFAULT] : (tensor<2x24x4x32xbf16>, tensor<1x2x4x24x24xbf16>) -> tensor<2x4x32x1x24xbf16>
    %37 = stablehlo.transpose %36, dims = [3, 0, 4, 1, 2] : (tensor<2x4x32x1x24xbf16>) -> tensor<1x2x24x4x32xbf16>
    %38 = stablehlo.transpose %37, dims = [1, 2, 3, 0, 4] : (tensor<1x2x24x4x32xbf16>) -> tensor<2x24x4x1x32xbf16>
    %39 = stablehlo.reshape %38 : (tensor<2x24x4x1x32xbf16>) -> tensor<2x24x4x32xbf16>
    return %39 : tensor<2x24x4x32xbf16>
  }
  func.func private @window_where(%arg0: tensor<2x4x24x24xi1>, %arg1: tensor<2x4x24x1x24xf32>, %arg2: tensor<f32>) -> tensor<1x2x4x24x24xf32> {
    %0 = stablehlo.broadcast_in_dim %arg2, dims = [] : (tensor<f32>) -> tensor<2x4x24x24xf32>
    %1 = stablehlo.broadcast_in_dim %arg0, dims = [1, 2, 3, 4] : (tensor<2x4x24x24xi1>) -> tensor<1x2x4x24x24xi1>
    %2 = stablehlo.broadcast_in_dim %0, dims = [1, 2, 3, 4] : (tensor<2x4x24x24xf32>) -> tensor<1x2x4x24x24xf32>
    %3 = stablehlo.transpose %arg1, dims = [3, 0, 1, 2, 4] : (tensor<2x4x24x1x24xf32>) -> tensor<1x2x4x24x24xf32>
    %4 = stablehlo.select %1, %3, %2 : tensor<1x2x4x24x24xi1>, tensor<1x2x4x24x24xf32>
    return %4 : tensor<1x2x4x24x24xf32>
  }
  func.func public @causal_grouped(%arg0: tensor<2x24x4x32xbf16>, %arg1: tensor<2x24x2x32xbf16>, %arg2: tensor<2x24x2x32xbf16>) -> (tensor<2x24x4x32xbf16> {jax.result_info = "result"}) {
    %0 = stablehlo.reshape %arg0 : (tensor<2x24x4x32xbf16>) -> tensor<2x24x2x2x32xbf16>
    %1 = stablehlo.dot_general %0, %arg1, batching_dims = [0, 2] x [0, 2], contracting_dims = [4] x [3], precision = [DEFAULT, DEFAULT], algorithm = <lhs_precision_type = bf16, rhs_precision_type = bf16, accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false> : (tensor<2x24x2x2x32xbf16>, tensor<2x24x2x32xbf16>) -> tensor<2x2x24x2x24xf32>
    %cst = stablehlo.constant dense<0.176776692> : tensor<f32>
    %2 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<2x2x24x2x24xf32>
    %3 = stablehlo.multiply %1, %2 : tensor<2x2x24x2x24xf32>
    %c = stablehlo.constant dense<true> : tensor<i1>
    %4 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i1>) -> tensor<2x2x24x24xi1>
    %c_0 = stablehlo.constant dense<true> : tensor<i1>
    %5 = stablehlo.broadcast_in_dim %c_0, dims = [] : (tensor<i1>) -> tensor<24x24xi1>
    %6 = call @causal_grouped_tril(%5) : (tensor<24x24xi1>) -> tensor<24x24xi1>
    %7 = stablehlo.broadcast_in_dim %6, dims = [2, 3] : (tensor<24x24xi1>) -> tensor<1x1x24x24xi1>
    %8 = stablehlo.broadcast_in_dim %7, dims = [0, 1, 2, 3] : (tensor<1x1x24x24xi1>) -> tensor<2x2x24x24xi1>
    %9 = stablehlo.and %4, %8 : tensor<2x2x24x24xi1>
    %cst_1 = stablehlo.constant dense<-2.38197633E+38> : tensor<f32>
    %10 = call @causal_grouped_where(%9, %3, %cst_1) : (tensor<2x2x24x24xi1>, tensor<2x2x24x2x24xf32>, tensor<f32>) -> tensor<2x2x2x24x24xf32>
    %cst_2 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %11 = stablehlo.reduce(%10 init: %cst_2) applies stablehlo.maximum across dimensions = [4] : (tensor<2x2x2x24x24xf32>, tensor<f32>) -> tensor<2x2x2x24xf32>
    %cst_3 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %12 = stablehlo.broadcast_in_dim %cst_3, dims = [] : (tensor<f32>) -> tensor<2x2x2x24xf32>
    %13 = stablehlo.maximum %12, %11 : tensor<2x2x2x24xf32>
    %14 = stablehlo.broadcast_in_dim %13, dims = [0, 1, 2, 3] : (tensor<2x2x2x24xf32>) -> tensor<2x2x2x24x1xf32>
    %15 = stablehlo.broadcast_in_dim %14, dims = [0, 1, 2, 3, 4] : (tensor<2x2x2x24x1xf32>) -> tensor<2x2x2x24x24xf32>
    %16 = stablehlo.subtract %10, %15 : tensor<2x2x2x24x24xf32>
    %17 = stablehlo.exponential %16 : tensor<2x2x2x24x24xf32>
    %cst_4 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %18 = stablehlo.reduce(%17 init: %cst_4) applies stablehlo.add across dimensions = [4] : (tensor<2x2x2x24x24xf32>, tensor<f32>) -> tensor<2x2x2x24xf32>
    %19 = stablehlo.broadcast_in_dim %18, dims = [0, 1, 2, 3] : (tensor<2x2x2x24xf32>) -> tensor<2x2x2x24x1xf32>
    %20 = stablehlo.broadcast_in_dim %19, dims = [0, 1, 2, 3, 4] : (tensor<2x2x2x24x1xf32>) -> tensor<2x2x2x24x24xf32>
    %21 = stablehlo.divide %17, %20 : tensor<2x2x2x24x24xf32>
    %22 = stablehlo.convert %21 : (tensor<2x2x2x24x24xf32>) -> tensor<2x2x2x24x24xbf16>
    %23 = stablehlo.dot_general %arg2, %22, batching_dims = [0, 2] x [1, 2], contracting_dims = [1] x [4], precision = [DEFAULT, DEFAULT] : (tensor<2x24x2x32xbf16>, tensor<2x2x2x24x24xbf16>) -> tensor<2x2x32x2x24xbf16>
    %24 = stablehlo.transpose %23, dims = [3, 0, 4, 1, 2] : (tensor<2x2x32x2x24xbf16>) -> tensor<2x2x24x2x32xbf16>
    %25 = stablehlo.transpose %24, dims = [1, 2, 3, 0, 4] : (tensor<2x2x24x2x32xbf16>) -> tensor<2x24x2x2x32xbf16>
    %26 = stablehlo.reshape %25 : (tensor<2x24x2x2x32xbf16>) -> tensor<2x24x4x32xbf16>
    return %26 : tensor<2x24x4x32xbf16>
  }
  func.func private @causal_grouped_tril(%arg0: tensor<24x24xi1>) -> tensor<24x24xi1> {
    %0 = stablehlo.iota dim = 0 : tensor<24x24xi32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %1 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<24x24xi32>
    %2 = stablehlo.add %0, %1 : tensor<24x24xi32>
    %3 = stablehlo.iota dim = 1 : tensor<24x24xi32>
    %4 = stablehlo.compare GE, %2, %3, SIGNED : (tensor<24x24xi32>, tensor<24x24xi32>) -> tensor<24x24xi1>
    %c_0 = stablehlo.constant dense<false> : tensor<i1>
    %5 = stablehlo.broadcast_in_dim %c_0, dims = [] : (tensor<i1>) -> tensor<24x24xi1>
    %6 = stablehlo.select %4, %arg0, %5 : tensor<24x24xi1>, tensor<24x24xi1>
    return %6 : tensor<24x24xi1>
  }
  func.func private @causal_grouped_where(%arg0: tensor<2x2x24x24xi1>, %arg1: tensor<2x2x24x2x24xf32>, %arg2: tensor<f32>) -> tensor<2x2x2x24x24xf32> {
    %0 = stablehlo.broadcast_in_dim %arg2, dims = [] : (tensor<f32>) -> tensor<2x2x24x24xf32>
    %1 = stablehlo.broadcast_in_dim %arg0, dims = [1, 2, 3, 4] : (tensor<2x2x24x24xi1>) -> tensor<2x2x2x24x24xi1>
    %2 = stablehlo.broadcast_in_dim %0, dims = [1, 2, 3, 4] : (tensor<2x2x24x24xf32>) -> tensor<2x2x2x24x24xf32>
    %3 = stablehlo.transpose %arg1, dims = [3, 0, 1, 2, 4] : (tensor<2x2x24x2x24xf32>) -> tensor<2x2x2x24x24xf32>
    %4 = stablehlo.select %1, %3, %2 : tensor<2x2x2x24x24xi1>, tensor<2x2x2x24x24xf32>
    return %4 : tensor<2x2x2x24x24xf32>
  }
}
