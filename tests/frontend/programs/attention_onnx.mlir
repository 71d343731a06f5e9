// F.scaled_dot_product_attention in f32, through torch.onnx.export and iree-import-onnx.
module {
  func.func @boolean(%arg0: !torch.vtensor<[2,4,24,32],f32>, %arg1: !torch.vtensor<[2,4,24,32],f32>, %arg2: !torch.vtensor<[2,4,24,32],f32>, %arg3: !torch.vtensor<[2,1,24,24],i1>) -> !torch.vtensor<[2,4,24,32],f32> attributes {torch.onnx_meta.ir_version = 8 : si64, torch.onnx_meta.opset_version = 17 : si64, torch.onnx_meta.producer_name = "pytorch", torch.onnx_meta.producer_version = "2.13.0"} {
    %none = torch.constant.none
    %0 = torch.operator "onnx.Shape"(%arg0) : (!torch.vtensor<[2,4,24,32],f32>) -> !torch.vtensor<[4],si64>
    %1 = torch.operator "onnx.Constant"() {torch.onnx.value = dense_resource<_> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
    %2 = torch.operator "onnx.Constant"() {torch.onnx.value = dense_resource<__1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
    %3 = torch.operator "onnx.Slice"(%0, %1, %2) : (!torch.vtensor<[4],si64>, !torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1],si64>
    %4 = torch.operator "onnx.Cast"(%3) {torch.onnx.to = 1 : si64} : (!torch.vtensor<[1],si64>) -> !torch.vtensor<[1],f32>
    %5 = torch.operator "onnx.Sqrt"(%4) : (!torch.vtensor<[1],f32>) -> !torch.vtensor<[1],f32>
    %6 = torch.operator "onnx.Constant"() {torch.onnx.value = dense_resource<__2> : tensor<1xf32>} : () -> !torch.vtensor<[1],f32>
    %7 = torch.operator "onnx.Div"(%6, %5) : (!torch.vtensor<[1],f32>, !torch.vtensor<[1],f32>) -> !torch.vtensor<[1],f32>
    %8 = torch.operator "onnx.Cast"(%7) {torch.onnx.to = 1 : si64} : (!torch.vtensor<[1],f32>) -> !torch.vtensor<[1],f32>
    %9 = torch.operator "onnx.Transpose"(%arg1) {torch.onnx.perm = [0 : si64, 1 : si64, 3 : si64, 2 : si64]} : (!torch.vtensor<[2,4,24,32],f32>) -> !torch.vtensor<[2,4,32,24],f32>
    %10 = torch.operator "onnx.Sqrt"(%8) : (!torch.vtensor<[1],f32>) -> !torch.vtensor<[1],f32>
    %11 = torch.operator "onnx.Mul"(%arg0, %10) : (!torch.vtensor<[2,4,24,32],f32>, !torch.vtensor<[1],f32>) -> !torch.vtensor<[2,4,24,32],f32>
    %12 = torch.operator "onnx.Sqrt"(%8) : (!torch.vtensor<[1],f32>) -> !torch.vtensor<[1],f32>
    %13 = torch.operator "onnx.Mul"(%9, %12) : (!torch.vtensor<[2,4,32,24],f32>, !torch.vtensor<[1],f32>) -> !torch.vtensor<[2,4,32,24],f32>
    %14 = torch.operator "onnx.MatMul"(%11, %13) : (!torch.vtensor<[2,4,24,32],f32>, !torch.vtensor<[2,4,32,24],f32>) -> !torch.vtensor<[2,4,24,24],f32>
    %15 = torch.operator "onnx.Constant"() {torch.onnx.value = dense_resource<__3> : tensor<1xf32>} : () -> !torch.vtensor<[1],f32>
    %16 = torch.operator "onnx.Constant"() {torch.onnx.value = dense_resource<__4> : tensor<1xf32>} : () -> !torch.vtensor<[1],f32>
    %17 = torch.operator "onnx.Where"(%arg3, %15, %16) : (!torch.vtensor<[2,1,24,24],i1>, !torch.vtensor<[1],f32>, !torch.vtensor<[1],f32>) -> !torch.vtensor<[2,1,24,24],f32>
    %18 = torch.operator "onnx.Add"(%14, %17) : (!torch.vtensor<[2,4,24,24],f32>, !torch.vtensor<[2,1,24,24],f32>) -> !torch.vtensor<[2,4,24,24],f32>
    %19 = torch.operator "onnx.Softmax"(%18) {torch.onnx.axis = -1 : si64} : (!torch.vtensor<[2,4,24,24],f32>) -> !torch.vtensor<[2,4,24,24],f32>
    %20 = torch.operator "onnx.IsNaN"(%19) : (!torch.vtensor<[2,4,24,24],f32>) -> !torch.vtensor<[2,4,24,24],i1>
    %21 = torch.operator "onnx.Constant"() {torch.onnx.value = dense_resource<__5> : tensor<1xf32>} : () -> !torch.vtensor<[1],f32>
    %22 = torch.operator "onnx.Where"(%20, %21, %19) : (!torch.vtensor<[2,4,24,24],i1>, !torch.vtensor<[1],f32>, !torch.vtensor<[2,4,24,24],f32>) -> !torch.vtensor<[2,4,24,24],f32>
    %23 = torch.operator "onnx.MatMul"(%22, %arg2) : (!torch.vtensor<[2,4,24,24],f32>, !torch.vtensor<[2,4,24,32],f32>) -> !torch.vtensor<[2,4,24,32],f32>
    return %23 : !torch.vtensor<[2,4,24,32],f32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      _: "0x08000000FFFFFFFFFFFFFFFF",
      __1: "0x08000000FFFFFFFFFFFFFF7F",
      __2: "0x080000000000803F",
      __3: "0x0800000000000000",
      __4: "0x08000000000080FF",
      __5: "0x0800000000000000"
    }
  }
#-}
