// What PyTorch exports for an embedding, for table[ids], for table[ids] = rows, and for a scatter.
!table = !torch.vtensor<[10,4],f32>
!rows = !torch.vtensor<[?,4],f32>
!ids = !torch.vtensor<[?],si64>
!list = !torch.list<optional<vtensor>>

func.func @embedding(%table: !table, %ids: !ids) -> !rows {
  %no_padding = torch.constant.int -1
  %false = torch.constant.bool false
  %y = torch.aten.embedding %table, %ids, %no_padding, %false, %false : !table, !ids, !torch.int, !torch.bool, !torch.bool -> !rows
  return %y : !rows
}

func.func @index(%table: !table, %ids: !ids) -> !rows {
  %list = torch.prim.ListConstruct %ids : (!ids) -> !list
  %y = torch.aten.index.Tensor %table, %list : !table, !list -> !rows
  return %y : !rows
}

func.func @put(%table: !table, %ids: !torch.vtensor<[2],si64>, %rows: !torch.vtensor<[2,4],f32>) -> !table {
  %list = torch.prim.ListConstruct %ids : (!torch.vtensor<[2],si64>) -> !list
  %false = torch.constant.bool false
  %y = torch.aten.index_put %table, %list, %rows, %false : !table, !list, !torch.vtensor<[2,4],f32>, !torch.bool -> !table
  return %y : !table
}

func.func @scatter(%table: !table, %ids: !torch.vtensor<[10,1],si64>, %values: !torch.vtensor<[10,1],f32>) -> !table {
  %columns = torch.constant.int 1
  %y = torch.aten.scatter.src %table, %columns, %ids, %values : !table, !torch.int, !torch.vtensor<[10,1],si64>, !torch.vtensor<[10,1],f32> -> !table
  return %y : !table
}
