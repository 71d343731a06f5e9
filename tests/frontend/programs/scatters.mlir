!table = tensor<10x4xf32>

func.func @add_rows(%table: !table, %ids: tensor<?x1xi32>, %rows: tensor<?x4xf32>) -> !table {
  %y = "stablehlo.scatter"(%table, %ids, %rows) <{scatter_dimension_numbers = #stablehlo.scatter<
      update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0],
      index_vector_dim = 1>}> ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    %s = stablehlo.add %old, %new : tensor<f32>
    stablehlo.return %s : tensor<f32>
  }) : (!table, tensor<?x1xi32>, tensor<?x4xf32>) -> !table
  return %y : !table
}

func.func @set_elements(%table: !table, %ids: tensor<9000x2xi64>, %values: tensor<9000xf32>) -> !table {
  %y = "stablehlo.scatter"(%table, %ids, %values) <{unique_indices = true,
      scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0, 1],
      scatter_dims_to_operand_dims = [0, 1], index_vector_dim = 1>}> ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    stablehlo.return %new : tensor<f32>
  }) : (!table, tensor<9000x2xi64>, tensor<9000xf32>) -> !table
  return %y : !table
}

func.func @set_window(%table: !table, %start: tensor<1xi32>, %rows: tensor<2x4xf32>) -> !table {
  %y = "stablehlo.scatter"(%table, %start, %rows) <{unique_indices = true,
      scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0, 1],
      scatter_dims_to_operand_dims = [0]>}> ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    stablehlo.return %new : tensor<f32>
  }) : (!table, tensor<1xi32>, tensor<2x4xf32>) -> !table
  return %y : !table
}

func.func @set_columns(%table: !table, %ids: tensor<2x1xi32>, %columns: tensor<10x2xf32>) -> !table {
  %y = "stablehlo.scatter"(%table, %ids, %columns) <{scatter_dimension_numbers = #stablehlo.scatter<
      update_window_dims = [0], inserted_window_dims = [1], scatter_dims_to_operand_dims = [1],
      index_vector_dim = 1>}> ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    stablehlo.return %new : tensor<f32>
  }) : (!table, tensor<2x1xi32>, tensor<10x2xf32>) -> !table
  return %y : !table
}

func.func @set_in_each_row(%table: !table, %ids: tensor<10x1xi32>, %values: tensor<10xf32>) -> !table {
  %y = "stablehlo.scatter"(%table, %ids, %values) <{scatter_dimension_numbers = #stablehlo.scatter<
      inserted_window_dims = [1], input_batching_dims = [0], scatter_indices_batching_dims = [0],
      scatter_dims_to_operand_dims = [1], index_vector_dim = 1>}> ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    stablehlo.return %new : tensor<f32>
  }) : (!table, tensor<10x1xi32>, tensor<10xf32>) -> !table
  return %y : !table
}

func.func @count_bytes(%bytes: tensor<5x1xui8>) -> tensor<201xi32> {
  %zeros = stablehlo.constant dense<0> : tensor<201xi32>
  %ones = stablehlo.constant dense<1> : tensor<5xi32>
  %y = "stablehlo.scatter"(%zeros, %bytes, %ones) <{scatter_dimension_numbers = #stablehlo.scatter<
      inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%old: tensor<i32>, %new: tensor<i32>):
    %s = stablehlo.add %old, %new : tensor<i32>
    stablehlo.return %s : tensor<i32>
  }) : (tensor<201xi32>, tensor<5x1xui8>, tensor<5xi32>) -> tensor<201xi32>
  return %y : tensor<201xi32>
}

func.func @gather(%table: !table, %ids: tensor<3x1xi32>) -> tensor<3x4xf32> {
  %y = "stablehlo.gather"(%table, %ids) <{slice_sizes = array<i64: 1, 4>,
      dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0],
      start_index_map = [0], index_vector_dim = 1>}> : (!table, tensor<3x1xi32>) -> tensor<3x4xf32>
  return %y : tensor<3x4xf32>
}

func.func @gather_by_bytes(%table: !table, %ids: tensor<2x1xui8>) -> tensor<2x4xf32> {
  %y = "stablehlo.gather"(%table, %ids) <{slice_sizes = array<i64: 1, 4>,
      dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0],
      start_index_map = [0], index_vector_dim = 1>}> : (!table, tensor<2x1xui8>) -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}
