// Products as iree-import-onnx writes them.
func.func @integer(%a: !torch.vtensor<[4,8],ui8>, %b: !torch.vtensor<[8,5],si8>, %za: !torch.vtensor<[],ui8>, %zb: !torch.vtensor<[],si8>) -> !torch.vtensor<[4,5],si32> attributes {torch.onnx_meta.opset_version = 20 : si64} {
  %y = torch.operator "onnx.MatMulInteger"(%a, %b, %za, %zb) : (!torch.vtensor<[4,8],ui8>, !torch.vtensor<[8,5],si8>, !torch.vtensor<[],ui8>, !torch.vtensor<[],si8>) -> !torch.vtensor<[4,5],si32>
  return %y : !torch.vtensor<[4,5],si32>
}
func.func @dynamic(%x: !torch.vtensor<[?,?,16],bf16>, %w: !torch.vtensor<[16,8],bf16>, %b: !torch.vtensor<[8],bf16>) -> !torch.vtensor<[?,?,8],bf16> attributes {torch.onnx_meta.opset_version = 20 : si64} {
  %0 = torch.operator "onnx.MatMul"(%x, %w) : (!torch.vtensor<[?,?,16],bf16>, !torch.vtensor<[16,8],bf16>) -> !torch.vtensor<[?,?,8],bf16>
  %1 = torch.operator "onnx.Add"(%0, %b) : (!torch.vtensor<[?,?,8],bf16>, !torch.vtensor<[8],bf16>) -> !torch.vtensor<[?,?,8],bf16>
  %y = torch.operator "onnx.Relu"(%1) : (!torch.vtensor<[?,?,8],bf16>) -> !torch.vtensor<[?,?,8],bf16>
  return %y : !torch.vtensor<[?,?,8],bf16>
}
func.func @gemm(%x: !torch.vtensor<[?,16],bf16>, %w: !torch.vtensor<[8,16],bf16>, %b: !torch.vtensor<[8],bf16>) -> !torch.vtensor<[?,8],bf16> attributes {torch.onnx_meta.opset_version = 20 : si64} {
  %0 = torch.operator "onnx.Gemm"(%x, %w, %b) {torch.onnx.alpha = 0.5 : f32, torch.onnx.beta = 2.0 : f32, torch.onnx.transB = 1 : si64} : (!torch.vtensor<[?,16],bf16>, !torch.vtensor<[8,16],bf16>, !torch.vtensor<[8],bf16>) -> !torch.vtensor<[?,8],bf16>
  %y = torch.operator "onnx.Sigmoid"(%0) : (!torch.vtensor<[?,8],bf16>) -> !torch.vtensor<[?,8],bf16>
  return %y : !torch.vtensor<[?,8],bf16>
}
