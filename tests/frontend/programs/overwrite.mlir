// A PyTorch model that writes to its argument: y = a @ b; a += b.
!t = !torch.vtensor<[4,4],bf16>
func.func @overwrite_argument(%a: !torch.tensor<[4,4],bf16>, %b: !t) -> !t {
  %one = torch.constant.int 1
  %old = torch.copy.to_vtensor %a : !t
  %y = torch.aten.mm %old, %b : !t, !t -> !t
  %new = torch.aten.add.Tensor %old, %b, %one : !t, !t, !torch.int -> !t
  torch.overwrite.tensor.contents %new overwrites %a : !t, !torch.tensor<[4,4],bf16>
  return %y : !t
}
