!x = tensor<2x600xbf16>
!rows = tensor<2xbf16>
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @sum(%x: tensor<?x?xbf16>) -> tensor<?xbf16> {
  %start = stablehlo.constant dense<3.0> : tensor<bf16>
  %y = stablehlo.reduce(%x init: %start) applies stablehlo.add across dimensions = [1]
    : (tensor<?x?xbf16>, tensor<bf16>) -> tensor<?xbf16>
  return %y : tensor<?xbf16>
}

func.func @product(%x: tensor<2x600xf16>) -> tensor<2xf16> {
  %one = stablehlo.constant dense<1.0> : tensor<f16>
  %y = stablehlo.reduce(%x init: %one) applies stablehlo.multiply across dimensions = [1]
    : (tensor<2x600xf16>, tensor<f16>) -> tensor<2xf16>
  return %y : tensor<2xf16>
}

func.func @moments(%x: !x) -> (!rows, !rows, !rows) {
  %zeros = arith.constant dense<0.0> : !rows
  %y:3 = linalg.generic {indexing_maps = [#all, #row, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !x) outs(%zeros, %zeros, %zeros : !rows, !rows, !rows) {
  ^bb0(%in: bf16, %sum: bf16, %squares: bf16, %max: bf16):
    %a = arith.addf %sum, %in : bf16
    %square = arith.mulf %in, %in : bf16
    %b = arith.addf %square, %squares : bf16
    %c = arith.maximumf %max, %in : bf16
    linalg.yield %a, %b, %c : bf16, bf16, bf16
  } -> (!rows, !rows, !rows)
  return %y#0, %y#1, %y#2 : !rows, !rows, !rows
}

func.func @window(%x: !x) -> tensor<2x2xbf16> {
  %zero = stablehlo.constant dense<0.0> : tensor<bf16>
  %y = "stablehlo.reduce_window"(%x, %zero) <{window_dimensions = array<i64: 1, 599>}> ({
  ^bb0(%a: tensor<bf16>, %b: tensor<bf16>):
    %s = stablehlo.add %a, %b : tensor<bf16>
    stablehlo.return %s : tensor<bf16>
  }) : (!x, tensor<bf16>) -> tensor<2x2xbf16>
  return %y : tensor<2x2xbf16>
}

func.func @cumsum(%x: !x) -> !x {
  %zero = stablehlo.constant dense<0.0> : tensor<bf16>
  %y = "stablehlo.reduce_window"(%x, %zero) <{window_dimensions = array<i64: 1, 600>,
      padding = dense<[[0, 0], [599, 0]]> : tensor<2x2xi64>}> ({
  ^bb0(%a: tensor<bf16>, %b: tensor<bf16>):
    %s = stablehlo.add %a, %b : tensor<bf16>
    stablehlo.return %s : tensor<bf16>
  }) : (!x, tensor<bf16>) -> !x
  return %y : !x
}

func.func @convolution(%x: tensor<1x20x30x2xbf16>, %w: tensor<20x29x2x1xbf16>) -> tensor<1x1x2x1xbf16> {
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
    : (tensor<1x20x30x2xbf16>, tensor<20x29x2x1xbf16>) -> tensor<1x1x2x1xbf16>
  return %y : tensor<1x1x2x1xbf16>
}

func.func @scatter(%table: !rows, %rows: tensor<600x1xi32>, %values: tensor<600xbf16>) -> !rows {
  %y = "stablehlo.scatter"(%table, %rows, %values) <{scatter_dimension_numbers = #stablehlo.scatter<
      inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<bf16>, %b: tensor<bf16>):
    %s = stablehlo.add %a, %b : tensor<bf16>
    stablehlo.return %s : tensor<bf16>
  }) : (!rows, tensor<600x1xi32>, tensor<600xbf16>) -> !rows
  return %y : !rows
}

func.func @pool(%x: tensor<1x20x30x2xbf16>) -> tensor<1x1x1x2xbf16> {
  %window = tensor.empty() : tensor<20x30xbf16>
  %zeros = arith.constant dense<0.0> : tensor<1x1x1x2xbf16>
  %y = linalg.pooling_nhwc_sum ins(%x, %window : tensor<1x20x30x2xbf16>, tensor<20x30xbf16>)
    outs(%zeros : tensor<1x1x1x2xbf16>) -> tensor<1x1x1x2xbf16>
  return %y : tensor<1x1x1x2xbf16>
}

func.func @conditional(%x: !x) -> !rows {
  %zeros = arith.constant dense<0.0> : !rows
  %least = arith.constant 1.25 : bf16
  %y = linalg.reduce ins(%x : !x) outs(%zeros : !rows) dimensions = [1] (%in: bf16, %sum: bf16) {
    %counts = arith.cmpf ogt, %in, %least : bf16
    %more = arith.addf %sum, %in : bf16
    %next = arith.select %counts, %more, %sum : bf16
    linalg.yield %next : bf16
  }
  return %y : !rows
}

func.func @rounded_by_hand(%x: !x) -> !rows {
  %zeros = arith.constant dense<0.0> : !rows
  %y = linalg.reduce ins(%x : !x) outs(%zeros : !rows) dimensions = [1] (%in: bf16, %sum: bf16) {
    %a = arith.extf %in : bf16 to f32
    %b = arith.extf %sum : bf16 to f32
    %c = arith.addf %a, %b : f32
    %next = arith.truncf %c : f32 to bf16
    linalg.yield %next : bf16
  }
  return %y : !rows
}

func.func @bits_before_last(%x: tensor<301xbf16>) -> (tensor<bf16>, tensor<i16>) {
  %zero = arith.constant dense<0.0> : tensor<bf16>
  %none = arith.constant dense<0> : tensor<i16>
  %y:2 = linalg.generic {iterator_types = ["reduction"],
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>, affine_map<(i) -> ()>]}
      ins(%x : tensor<301xbf16>) outs(%zero, %none : tensor<bf16>, tensor<i16>) {
  ^bb0(%in: bf16, %sum: bf16, %earlier: i16):
    %bits = arith.bitcast %sum : bf16 to i16
    %greatest = arith.maxsi %bits, %earlier : i16
    %next = arith.addf %sum, %in : bf16
    linalg.yield %next, %greatest : bf16, i16
  } -> (tensor<bf16>, tensor<i16>)
  return %y#0, %y#1 : tensor<bf16>, tensor<i16>
}
