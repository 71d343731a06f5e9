func.func @sum(%x: tensor<2x600xbf16>) -> tensor<2x1xbf16> {
  %y = tosa.reduce_sum %x axis(1) : (tensor<2x600xbf16>) -> tensor<2x1xbf16>
  return %y : tensor<2x1xbf16>
}

// The sum is past the largest f16, and the mean is not.
func.func @pool(%x: tensor<1x20x30x2xf16>) -> tensor<1x1x1x2xf16> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf16>}> : () -> tensor<1xf16>
  %y = tosa.avg_pool2d %x, %zero, %zero
    kernel([20, 30]) stride([1, 1]) pad([0, 0, 0, 0]) acc_type(f16)
    : (tensor<1x20x30x2xf16>, tensor<1xf16>, tensor<1xf16>) -> tensor<1x1x1x2xf16>
  return %y : tensor<1x1x1x2xf16>
}
