// relu(x @ w.T + bias) in bf16, as PyTorch exports it.
func.func @main(%x: !torch.vtensor<[512,512],bf16>, %w: !torch.vtensor<[512,512],bf16>,
                %bias: !torch.vtensor<[512],bf16>) -> !torch.vtensor<[512,512],bf16> {
  %0 = torch.aten.linear %x, %w, %bias : !torch.vtensor<[512,512],bf16>,
      !torch.vtensor<[512,512],bf16>, !torch.vtensor<[512],bf16> -> !torch.vtensor<[512,512],bf16>
  %1 = torch.aten.relu %0 : !torch.vtensor<[512,512],bf16> -> !torch.vtensor<[512,512],bf16>
  return %1 : !torch.vtensor<[512,512],bf16>
}
