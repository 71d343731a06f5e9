func.func @zero_points(%x: tensor<1x9x8x20xi8>, %w: tensor<4x3x3x20xi8>, %b: tensor<4xi32>) -> tensor<1x5x4x4xi32> {
  %zx = "tosa.const"() <{values = dense<-100> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zw = "tosa.const"() <{values = dense<3> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.conv2d %x, %w, %b, %zx, %zw pad([1, 1, 0, 1]) stride([2, 2]) dilation([1, 1]) acc_type(i32)
    : (tensor<1x9x8x20xi8>, tensor<4x3x3x20xi8>, tensor<4xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x5x4x4xi32>
  return %y : tensor<1x5x4x4xi32>
}

func.func @depthwise(%x: tensor<1x9x8x20xi8>, %w: tensor<3x3x20x2xi8>, %b: tensor<40xi32>) -> tensor<1x9x8x40xi32> {
  %zx = "tosa.const"() <{values = dense<-100> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zw = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.depthwise_conv2d %x, %w, %b, %zx, %zw pad([1, 1, 1, 1]) stride([1, 1]) dilation([1, 1]) acc_type(i32)
    : (tensor<1x9x8x20xi8>, tensor<3x3x20x2xi8>, tensor<40xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x9x8x40xi32>
  return %y : tensor<1x9x8x40xi32>
}

func.func @pool(%x: tensor<1x9x8x20xi8>) -> tensor<1x5x4x20xi8> {
  %y = tosa.max_pool2d %x kernel([3, 3]) stride([2, 2]) pad([1, 1, 0, 1])
    : (tensor<1x9x8x20xi8>) -> tensor<1x5x4x20xi8>
  return %y : tensor<1x5x4x20xi8>
}
