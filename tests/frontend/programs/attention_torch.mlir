// Exported with iree-turbine 3.9.0 from torch 2.13.0.
module {
  func.func @unbatched(%arg0: !torch.vtensor<[24,32],bf16>, %arg1: !torch.vtensor<[24,32],bf16>, %arg2: !torch.vtensor<[24,32],bf16>) -> !torch.vtensor<[24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %none = torch.constant.none
    %float0.000000e00 = torch.constant.float 0.000000e+00
    %false = torch.constant.bool false
    %none_0 = torch.constant.none
    %false_1 = torch.constant.bool false
    %0 = torch.aten.scaled_dot_product_attention %arg0, %arg1, %arg2, %none, %float0.000000e00, %false, %none_0, %false_1 : !torch.vtensor<[24,32],bf16>, !torch.vtensor<[24,32],bf16>, !torch.vtensor<[24,32],bf16>, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[24,32],bf16>
    return %0 : !torch.vtensor<[24,32],bf16>
  }
  func.func @additive(%arg0: !torch.vtensor<[2,4,24,32],bf16>, %arg1: !torch.vtensor<[2,4,24,32],bf16>, %arg2: !torch.vtensor<[2,4,24,32],bf16>, %arg3: !torch.vtensor<[24,24],bf16>) -> !torch.vtensor<[2,4,24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %float0.000000e00 = torch.constant.float 0.000000e+00
    %false = torch.constant.bool false
    %none = torch.constant.none
    %false_0 = torch.constant.bool false
    %0 = torch.aten.scaled_dot_product_attention %arg0, %arg1, %arg2, %arg3, %float0.000000e00, %false, %none, %false_0 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[24,24],bf16>, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[2,4,24,32],bf16>
    return %0 : !torch.vtensor<[2,4,24,32],bf16>
  }
  func.func @boolean(%arg0: !torch.vtensor<[2,4,24,32],bf16>, %arg1: !torch.vtensor<[2,4,24,32],bf16>, %arg2: !torch.vtensor<[2,4,24,32],bf16>, %arg3: !torch.vtensor<[2,1,24,24],i1>) -> !torch.vtensor<[2,4,24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %float0.000000e00 = torch.constant.float 0.000000e+00
    %false = torch.constant.bool false
    %none = torch.constant.none
    %false_0 = torch.constant.bool false
    %0 = torch.aten.scaled_dot_product_attention %arg0, %arg1, %arg2, %arg3, %float0.000000e00, %false, %none, %false_0 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,1,24,24],i1>, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[2,4,24,32],bf16>
    return %0 : !torch.vtensor<[2,4,24,32],bf16>
  }
  func.func @stored_window(%arg0: !torch.vtensor<[2,4,24,32],bf16>, %arg1: !torch.vtensor<[2,4,24,32],bf16>, %arg2: !torch.vtensor<[2,4,24,32],bf16>) -> !torch.vtensor<[2,4,24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %0 = torch.vtensor.literal(dense_resource<torch_tensor_24_24_torch.uint8> : tensor<24x24xui8>) : !torch.vtensor<[24,24],ui8>
    %int11 = torch.constant.int 11
    %1 = torch.prims.convert_element_type %0, %int11 : !torch.vtensor<[24,24],ui8>, !torch.int -> !torch.vtensor<[24,24],i1>
    %float0.000000e00 = torch.constant.float 0.000000e+00
    %false = torch.constant.bool false
    %none = torch.constant.none
    %false_0 = torch.constant.bool false
    %2 = torch.aten.scaled_dot_product_attention %arg0, %arg1, %arg2, %1, %float0.000000e00, %false, %none, %false_0 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[24,24],i1>, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[2,4,24,32],bf16>
    return %2 : !torch.vtensor<[2,4,24,32],bf16>
  }
  func.func @causal_and_padding(%arg0: !torch.vtensor<[2,4,24,32],bf16>, %arg1: !torch.vtensor<[2,4,24,32],bf16>, %arg2: !torch.vtensor<[2,4,24,32],bf16>, %arg3: !torch.vtensor<[2,1,1,24],i1>) -> !torch.vtensor<[2,4,24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %int24 = torch.constant.int 24
    %int24_0 = torch.constant.int 24
    %0 = torch.prim.ListConstruct %int24, %int24_0 : (!torch.int, !torch.int) -> !torch.list<int>
    %int11 = torch.constant.int 11
    %none = torch.constant.none
    %cpu = torch.constant.device "cpu"
    %false = torch.constant.bool false
    %1 = torch.aten.ones %0, %int11, %none, %cpu, %false : !torch.list<int>, !torch.int, !torch.none, !torch.Device, !torch.bool -> !torch.vtensor<[24,24],i1>
    %int0 = torch.constant.int 0
    %2 = torch.aten.tril %1, %int0 : !torch.vtensor<[24,24],i1>, !torch.int -> !torch.vtensor<[24,24],i1>
    %3 = torch.aten.__and__.Tensor %2, %arg3 : !torch.vtensor<[24,24],i1>, !torch.vtensor<[2,1,1,24],i1> -> !torch.vtensor<[2,1,24,24],i1>
    %float0.000000e00 = torch.constant.float 0.000000e+00
    %false_1 = torch.constant.bool false
    %none_2 = torch.constant.none
    %false_3 = torch.constant.bool false
    %4 = torch.aten.scaled_dot_product_attention %arg0, %arg1, %arg2, %3, %float0.000000e00, %false_1, %none_2, %false_3 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,1,24,24],i1>, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[2,4,24,32],bf16>
    return %4 : !torch.vtensor<[2,4,24,32],bf16>
  }
  func.func @packed(%arg0: !torch.vtensor<[2,24,384],bf16>) -> !torch.vtensor<[2,24,128],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %int2 = torch.constant.int 2
    %int24 = torch.constant.int 24
    %int3 = torch.constant.int 3
    %int4 = torch.constant.int 4
    %int32 = torch.constant.int 32
    %0 = torch.prim.ListConstruct %int2, %int24, %int3, %int4, %int32 : (!torch.int, !torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
    %1 = torch.aten.view %arg0, %0 : !torch.vtensor<[2,24,384],bf16>, !torch.list<int> -> !torch.vtensor<[2,24,3,4,32],bf16>
    %int2_0 = torch.constant.int 2
    %int0 = torch.constant.int 0
    %int3_1 = torch.constant.int 3
    %int1 = torch.constant.int 1
    %int4_2 = torch.constant.int 4
    %2 = torch.prim.ListConstruct %int2_0, %int0, %int3_1, %int1, %int4_2 : (!torch.int, !torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
    %3 = torch.aten.permute %1, %2 : !torch.vtensor<[2,24,3,4,32],bf16>, !torch.list<int> -> !torch.vtensor<[3,2,4,24,32],bf16>
    %int0_3 = torch.constant.int 0
    %int0_4 = torch.constant.int 0
    %int1_5 = torch.constant.int 1
    %int1_6 = torch.constant.int 1
    %4 = torch.aten.slice.Tensor %3, %int0_3, %int0_4, %int1_5, %int1_6 : !torch.vtensor<[3,2,4,24,32],bf16>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[1,2,4,24,32],bf16>
    %int0_7 = torch.constant.int 0
    %int1_8 = torch.constant.int 1
    %int2_9 = torch.constant.int 2
    %int1_10 = torch.constant.int 1
    %5 = torch.aten.slice.Tensor %3, %int0_7, %int1_8, %int2_9, %int1_10 : !torch.vtensor<[3,2,4,24,32],bf16>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[1,2,4,24,32],bf16>
    %int0_11 = torch.constant.int 0
    %int2_12 = torch.constant.int 2
    %int3_13 = torch.constant.int 3
    %int1_14 = torch.constant.int 1
    %6 = torch.aten.slice.Tensor %3, %int0_11, %int2_12, %int3_13, %int1_14 : !torch.vtensor<[3,2,4,24,32],bf16>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[1,2,4,24,32],bf16>
    %int0_15 = torch.constant.int 0
    %7 = torch.aten.squeeze.dim %4, %int0_15 : !torch.vtensor<[1,2,4,24,32],bf16>, !torch.int -> !torch.vtensor<[2,4,24,32],bf16>
    %int0_16 = torch.constant.int 0
    %8 = torch.aten.squeeze.dim %5, %int0_16 : !torch.vtensor<[1,2,4,24,32],bf16>, !torch.int -> !torch.vtensor<[2,4,24,32],bf16>
    %int0_17 = torch.constant.int 0
    %9 = torch.aten.squeeze.dim %6, %int0_17 : !torch.vtensor<[1,2,4,24,32],bf16>, !torch.int -> !torch.vtensor<[2,4,24,32],bf16>
    %none = torch.constant.none
    %float0.000000e00 = torch.constant.float 0.000000e+00
    %false = torch.constant.bool false
    %none_18 = torch.constant.none
    %false_19 = torch.constant.bool false
    %10 = torch.aten.scaled_dot_product_attention %7, %8, %9, %none, %float0.000000e00, %false, %none_18, %false_19 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,24,32],bf16>, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[2,4,24,32],bf16>
    %int1_20 = torch.constant.int 1
    %int2_21 = torch.constant.int 2
    %11 = torch.aten.transpose.int %10, %int1_20, %int2_21 : !torch.vtensor<[2,4,24,32],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,24,4,32],bf16>
    %int2_22 = torch.constant.int 2
    %int24_23 = torch.constant.int 24
    %int128 = torch.constant.int 128
    %12 = torch.prim.ListConstruct %int2_22, %int24_23, %int128 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
    %13 = torch.aten.view %11, %12 : !torch.vtensor<[2,24,4,32],bf16>, !torch.list<int> -> !torch.vtensor<[2,24,128],bf16>
    return %13 : !torch.vtensor<[2,24,128],bf16>
  }
  func.func @shared_queries(%arg0: !torch.vtensor<[2,4,24,32],bf16>, %arg1: !torch.vtensor<[2,4,24,32],bf16>, %arg2: !torch.vtensor<[2,4,24,32],bf16>) -> !torch.vtensor<[2,4,24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %int0 = torch.constant.int 0
    %int0_0 = torch.constant.int 0
    %int1 = torch.constant.int 1
    %int1_1 = torch.constant.int 1
    %0 = torch.aten.slice.Tensor %arg0, %int0, %int0_0, %int1, %int1_1 : !torch.vtensor<[2,4,24,32],bf16>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[1,4,24,32],bf16>
    %int2 = torch.constant.int 2
    %int-1 = torch.constant.int -1
    %int-1_2 = torch.constant.int -1
    %int-1_3 = torch.constant.int -1
    %1 = torch.prim.ListConstruct %int2, %int-1, %int-1_2, %int-1_3 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
    %false = torch.constant.bool false
    %2 = torch.aten.expand %0, %1, %false : !torch.vtensor<[1,4,24,32],bf16>, !torch.list<int>, !torch.bool -> !torch.vtensor<[2,4,24,32],bf16>
    %none = torch.constant.none
    %float0.000000e00 = torch.constant.float 0.000000e+00
    %false_4 = torch.constant.bool false
    %none_5 = torch.constant.none
    %false_6 = torch.constant.bool false
    %3 = torch.aten.scaled_dot_product_attention %2, %arg1, %arg2, %none, %float0.000000e00, %false_4, %none_5, %false_6 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,24,32],bf16>, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[2,4,24,32],bf16>
    return %3 : !torch.vtensor<[2,4,24,32],bf16>
  }
  func.func @dynamic_grouped(%arg0: !torch.vtensor<[2,4,?,32],bf16>, %arg1: !torch.vtensor<[2,2,?,32],bf16>, %arg2: !torch.vtensor<[2,2,?,32],bf16>) -> !torch.vtensor<[2,?,128],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %0 = torch.symbolic_int "s37" {min_val = 2, max_val = 4096} : !torch.int
    torch.bind_symbolic_shape %arg0, [%0], affine_map<()[s0] -> (2, 4, s0, 32)> : !torch.vtensor<[2,4,?,32],bf16>
    torch.bind_symbolic_shape %arg1, [%0], affine_map<()[s0] -> (2, 2, s0, 32)> : !torch.vtensor<[2,2,?,32],bf16>
    torch.bind_symbolic_shape %arg2, [%0], affine_map<()[s0] -> (2, 2, s0, 32)> : !torch.vtensor<[2,2,?,32],bf16>
    %int2 = torch.constant.int 2
    %1 = torch.aten.size.int %arg0, %int2 : !torch.vtensor<[2,4,?,32],bf16>, !torch.int -> !torch.int
    %int2_0 = torch.constant.int 2
    %2 = torch.aten.unsqueeze %arg1, %int2_0 : !torch.vtensor<[2,2,?,32],bf16>, !torch.int -> !torch.vtensor<[2,2,1,?,32],bf16>
    torch.bind_symbolic_shape %2, [%0], affine_map<()[s0] -> (2, 2, 1, s0, 32)> : !torch.vtensor<[2,2,1,?,32],bf16>
    %int2_1 = torch.constant.int 2
    %int2_2 = torch.constant.int 2
    %int2_3 = torch.constant.int 2
    %int32 = torch.constant.int 32
    %3 = torch.prim.ListConstruct %int2_1, %int2_2, %int2_3, %1, %int32 : (!torch.int, !torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
    %false = torch.constant.bool false
    %4 = torch.aten.expand %2, %3, %false : !torch.vtensor<[2,2,1,?,32],bf16>, !torch.list<int>, !torch.bool -> !torch.vtensor<[2,2,2,?,32],bf16>
    torch.bind_symbolic_shape %4, [%0], affine_map<()[s0] -> (2, 2, 2, s0, 32)> : !torch.vtensor<[2,2,2,?,32],bf16>
    %int0 = torch.constant.int 0
    %5 = torch.aten.clone %4, %int0 : !torch.vtensor<[2,2,2,?,32],bf16>, !torch.int -> !torch.vtensor<[2,2,2,?,32],bf16>
    torch.bind_symbolic_shape %5, [%0], affine_map<()[s0] -> (2, 2, 2, s0, 32)> : !torch.vtensor<[2,2,2,?,32],bf16>
    %int2_4 = torch.constant.int 2
    %int4 = torch.constant.int 4
    %int32_5 = torch.constant.int 32
    %6 = torch.prim.ListConstruct %int2_4, %int4, %1, %int32_5 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
    %7 = torch.aten._unsafe_view %5, %6 : !torch.vtensor<[2,2,2,?,32],bf16>, !torch.list<int> -> !torch.vtensor<[2,4,?,32],bf16>
    torch.bind_symbolic_shape %7, [%0], affine_map<()[s0] -> (2, 4, s0, 32)> : !torch.vtensor<[2,4,?,32],bf16>
    %int-1 = torch.constant.int -1
    %int-2 = torch.constant.int -2
    %8 = torch.aten.transpose.int %7, %int-1, %int-2 : !torch.vtensor<[2,4,?,32],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,32,?],bf16>
    torch.bind_symbolic_shape %8, [%0], affine_map<()[s0] -> (2, 4, 32, s0)> : !torch.vtensor<[2,4,32,?],bf16>
    %9 = torch.aten.matmul %arg0, %8 : !torch.vtensor<[2,4,?,32],bf16>, !torch.vtensor<[2,4,32,?],bf16> -> !torch.vtensor<[2,4,?,?],bf16>
    torch.bind_symbolic_shape %9, [%0], affine_map<()[s0] -> (2, 4, s0, s0)> : !torch.vtensor<[2,4,?,?],bf16>
    %float5.656850e00 = torch.constant.float 5.6568542494923806
    %10 = torch.aten.div.Scalar %9, %float5.656850e00 : !torch.vtensor<[2,4,?,?],bf16>, !torch.float -> !torch.vtensor<[2,4,?,?],bf16>
    torch.bind_symbolic_shape %10, [%0], affine_map<()[s0] -> (2, 4, s0, s0)> : !torch.vtensor<[2,4,?,?],bf16>
    %11 = torch.prim.ListConstruct %1, %1 : (!torch.int, !torch.int) -> !torch.list<int>
    %int11 = torch.constant.int 11
    %none = torch.constant.none
    %cpu = torch.constant.device "cpu"
    %false_6 = torch.constant.bool false
    %12 = torch.aten.ones %11, %int11, %none, %cpu, %false_6 : !torch.list<int>, !torch.int, !torch.none, !torch.Device, !torch.bool -> !torch.vtensor<[?,?],i1>
    torch.bind_symbolic_shape %12, [%0], affine_map<()[s0] -> (s0, s0)> : !torch.vtensor<[?,?],i1>
    %int0_7 = torch.constant.int 0
    %13 = torch.aten.tril %12, %int0_7 : !torch.vtensor<[?,?],i1>, !torch.int -> !torch.vtensor<[?,?],i1>
    torch.bind_symbolic_shape %13, [%0], affine_map<()[s0] -> (s0, s0)> : !torch.vtensor<[?,?],i1>
    %14 = torch.aten.bitwise_not %13 : !torch.vtensor<[?,?],i1> -> !torch.vtensor<[?,?],i1>
    torch.bind_symbolic_shape %14, [%0], affine_map<()[s0] -> (s0, s0)> : !torch.vtensor<[?,?],i1>
    %float-Inf = torch.constant.float 0xFFF0000000000000
    %15 = torch.aten.where.ScalarSelf %14, %float-Inf, %10 : !torch.vtensor<[?,?],i1>, !torch.float, !torch.vtensor<[2,4,?,?],bf16> -> !torch.vtensor<[2,4,?,?],bf16>
    torch.bind_symbolic_shape %15, [%0], affine_map<()[s0] -> (2, 4, s0, s0)> : !torch.vtensor<[2,4,?,?],bf16>
    %int2_8 = torch.constant.int 2
    %16 = torch.aten.unsqueeze %arg2, %int2_8 : !torch.vtensor<[2,2,?,32],bf16>, !torch.int -> !torch.vtensor<[2,2,1,?,32],bf16>
    torch.bind_symbolic_shape %16, [%0], affine_map<()[s0] -> (2, 2, 1, s0, 32)> : !torch.vtensor<[2,2,1,?,32],bf16>
    %int2_9 = torch.constant.int 2
    %int2_10 = torch.constant.int 2
    %int2_11 = torch.constant.int 2
    %int32_12 = torch.constant.int 32
    %17 = torch.prim.ListConstruct %int2_9, %int2_10, %int2_11, %1, %int32_12 : (!torch.int, !torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
    %false_13 = torch.constant.bool false
    %18 = torch.aten.expand %16, %17, %false_13 : !torch.vtensor<[2,2,1,?,32],bf16>, !torch.list<int>, !torch.bool -> !torch.vtensor<[2,2,2,?,32],bf16>
    torch.bind_symbolic_shape %18, [%0], affine_map<()[s0] -> (2, 2, 2, s0, 32)> : !torch.vtensor<[2,2,2,?,32],bf16>
    %int0_14 = torch.constant.int 0
    %19 = torch.aten.clone %18, %int0_14 : !torch.vtensor<[2,2,2,?,32],bf16>, !torch.int -> !torch.vtensor<[2,2,2,?,32],bf16>
    torch.bind_symbolic_shape %19, [%0], affine_map<()[s0] -> (2, 2, 2, s0, 32)> : !torch.vtensor<[2,2,2,?,32],bf16>
    %int2_15 = torch.constant.int 2
    %int4_16 = torch.constant.int 4
    %int32_17 = torch.constant.int 32
    %20 = torch.prim.ListConstruct %int2_15, %int4_16, %1, %int32_17 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
    %21 = torch.aten._unsafe_view %19, %20 : !torch.vtensor<[2,2,2,?,32],bf16>, !torch.list<int> -> !torch.vtensor<[2,4,?,32],bf16>
    torch.bind_symbolic_shape %21, [%0], affine_map<()[s0] -> (2, 4, s0, 32)> : !torch.vtensor<[2,4,?,32],bf16>
    %int-1_18 = torch.constant.int -1
    %int6 = torch.constant.int 6
    %22 = torch.aten.softmax.int %15, %int-1_18, %int6 : !torch.vtensor<[2,4,?,?],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,?,?],f32>
    torch.bind_symbolic_shape %22, [%0], affine_map<()[s0] -> (2, 4, s0, s0)> : !torch.vtensor<[2,4,?,?],f32>
    %none_19 = torch.constant.none
    %none_20 = torch.constant.none
    %int6_21 = torch.constant.int 6
    %cpu_22 = torch.constant.device "cpu"
    %int0_23 = torch.constant.int 0
    torch.aten._assert_tensor_metadata %22, %none_19, %none_20, %int6_21, %cpu_22, %int0_23 : !torch.vtensor<[2,4,?,?],f32>, !torch.none, !torch.none, !torch.int, !torch.Device, !torch.int
    %int15 = torch.constant.int 15
    %23 = torch.prims.convert_element_type %22, %int15 : !torch.vtensor<[2,4,?,?],f32>, !torch.int -> !torch.vtensor<[2,4,?,?],bf16>
    torch.bind_symbolic_shape %23, [%0], affine_map<()[s0] -> (2, 4, s0, s0)> : !torch.vtensor<[2,4,?,?],bf16>
    %24 = torch.aten.matmul %23, %21 : !torch.vtensor<[2,4,?,?],bf16>, !torch.vtensor<[2,4,?,32],bf16> -> !torch.vtensor<[2,4,?,32],bf16>
    torch.bind_symbolic_shape %24, [%0], affine_map<()[s0] -> (2, 4, s0, 32)> : !torch.vtensor<[2,4,?,32],bf16>
    %int1 = torch.constant.int 1
    %int2_24 = torch.constant.int 2
    %25 = torch.aten.transpose.int %24, %int1, %int2_24 : !torch.vtensor<[2,4,?,32],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,?,4,32],bf16>
    torch.bind_symbolic_shape %25, [%0], affine_map<()[s0] -> (2, s0, 4, 32)> : !torch.vtensor<[2,?,4,32],bf16>
    %int0_25 = torch.constant.int 0
    %26 = torch.aten.clone %25, %int0_25 : !torch.vtensor<[2,?,4,32],bf16>, !torch.int -> !torch.vtensor<[2,?,4,32],bf16>
    torch.bind_symbolic_shape %26, [%0], affine_map<()[s0] -> (2, s0, 4, 32)> : !torch.vtensor<[2,?,4,32],bf16>
    %int2_26 = torch.constant.int 2
    %int128 = torch.constant.int 128
    %27 = torch.prim.ListConstruct %int2_26, %1, %int128 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
    %28 = torch.aten._unsafe_view %26, %27 : !torch.vtensor<[2,?,4,32],bf16>, !torch.list<int> -> !torch.vtensor<[2,?,128],bf16>
    torch.bind_symbolic_shape %28, [%0], affine_map<()[s0] -> (2, s0, 128)> : !torch.vtensor<[2,?,128],bf16>
    return %28 : !torch.vtensor<[2,?,128],bf16>
  }
  func.func @from_end(%arg0: !torch.vtensor<[2,4,?,32],bf16>, %arg1: !torch.vtensor<[2,4,?,32],bf16>, %arg2: !torch.vtensor<[2,4,?,32],bf16>) -> !torch.vtensor<[2,4,?,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %0 = torch.symbolic_int "s37" {min_val = 2, max_val = 4096} : !torch.int
    %1 = torch.symbolic_int "s61" {min_val = 2, max_val = 4096} : !torch.int
    torch.bind_symbolic_shape %arg0, [%0], affine_map<()[s0] -> (2, 4, s0, 32)> : !torch.vtensor<[2,4,?,32],bf16>
    torch.bind_symbolic_shape %arg1, [%1], affine_map<()[s0] -> (2, 4, s0, 32)> : !torch.vtensor<[2,4,?,32],bf16>
    torch.bind_symbolic_shape %arg2, [%1], affine_map<()[s0] -> (2, 4, s0, 32)> : !torch.vtensor<[2,4,?,32],bf16>
    %int2 = torch.constant.int 2
    %2 = torch.aten.size.int %arg0, %int2 : !torch.vtensor<[2,4,?,32],bf16>, !torch.int -> !torch.int
    %int2_0 = torch.constant.int 2
    %3 = torch.aten.size.int %arg2, %int2_0 : !torch.vtensor<[2,4,?,32],bf16>, !torch.int -> !torch.int
    %4 = torch.aten.sub.int %3, %2 : !torch.int, !torch.int -> !torch.int
    %5 = torch.prim.ListConstruct %2, %3 : (!torch.int, !torch.int) -> !torch.list<int>
    %int11 = torch.constant.int 11
    %none = torch.constant.none
    %cpu = torch.constant.device "cpu"
    %false = torch.constant.bool false
    %6 = torch.aten.ones %5, %int11, %none, %cpu, %false : !torch.list<int>, !torch.int, !torch.none, !torch.Device, !torch.bool -> !torch.vtensor<[?,?],i1>
    torch.bind_symbolic_shape %6, [%0, %1], affine_map<()[s0, s1] -> (s0, s1)> : !torch.vtensor<[?,?],i1>
    %7 = torch.aten.tril %6, %4 : !torch.vtensor<[?,?],i1>, !torch.int -> !torch.vtensor<[?,?],i1>
    torch.bind_symbolic_shape %7, [%0, %1], affine_map<()[s0, s1] -> (s0, s1)> : !torch.vtensor<[?,?],i1>
    %float0.000000e00 = torch.constant.float 0.000000e+00
    %false_1 = torch.constant.bool false
    %none_2 = torch.constant.none
    %false_3 = torch.constant.bool false
    %8 = torch.aten.scaled_dot_product_attention %arg0, %arg1, %arg2, %7, %float0.000000e00, %false_1, %none_2, %false_3 : !torch.vtensor<[2,4,?,32],bf16>, !torch.vtensor<[2,4,?,32],bf16>, !torch.vtensor<[2,4,?,32],bf16>, !torch.vtensor<[?,?],i1>, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[2,4,?,32],bf16>
    torch.bind_symbolic_shape %8, [%0], affine_map<()[s0] -> (2, 4, s0, 32)> : !torch.vtensor<[2,4,?,32],bf16>
    return %8 : !torch.vtensor<[2,4,?,32],bf16>
  }
  func.func @lowest_and_padding(%arg0: !torch.vtensor<[2,4,24,32],bf16>, %arg1: !torch.vtensor<[2,4,24,32],bf16>, %arg2: !torch.vtensor<[2,4,24,32],bf16>, %arg3: !torch.vtensor<[2,24],i1>) -> !torch.vtensor<[2,4,24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %int24 = torch.constant.int 24
    %int24_0 = torch.constant.int 24
    %0 = torch.prim.ListConstruct %int24, %int24_0 : (!torch.int, !torch.int) -> !torch.list<int>
    %int24_1 = torch.constant.int 24
    %int1 = torch.constant.int 1
    %1 = torch.prim.ListConstruct %int24_1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
    %int15 = torch.constant.int 15
    %int0 = torch.constant.int 0
    %cpu = torch.constant.device "cpu"
    %false = torch.constant.bool false
    %2 = torch.aten.empty_strided %0, %1, %int15, %int0, %cpu, %false : !torch.list<int>, !torch.list<int>, !torch.int, !torch.int, !torch.Device, !torch.bool -> !torch.vtensor<[24,24],bf16>
    %float-3.389530e38 = torch.constant.float -3.3895313892515355E+38
    %3 = torch.aten.fill.Scalar %2, %float-3.389530e38 : !torch.vtensor<[24,24],bf16>, !torch.float -> !torch.vtensor<[24,24],bf16>
    %int1_2 = torch.constant.int 1
    %4 = torch.aten.triu %3, %int1_2 : !torch.vtensor<[24,24],bf16>, !torch.int -> !torch.vtensor<[24,24],bf16>
    %int0_3 = torch.constant.int 0
    %5 = torch.aten.unsqueeze %4, %int0_3 : !torch.vtensor<[24,24],bf16>, !torch.int -> !torch.vtensor<[1,24,24],bf16>
    %int1_4 = torch.constant.int 1
    %6 = torch.aten.unsqueeze %5, %int1_4 : !torch.vtensor<[1,24,24],bf16>, !torch.int -> !torch.vtensor<[1,1,24,24],bf16>
    %int2 = torch.constant.int 2
    %int1_5 = torch.constant.int 1
    %int24_6 = torch.constant.int 24
    %int24_7 = torch.constant.int 24
    %7 = torch.prim.ListConstruct %int2, %int1_5, %int24_6, %int24_7 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
    %false_8 = torch.constant.bool false
    %8 = torch.aten.expand %6, %7, %false_8 : !torch.vtensor<[1,1,24,24],bf16>, !torch.list<int>, !torch.bool -> !torch.vtensor<[2,1,24,24],bf16>
    %int-1 = torch.constant.int -1
    %int-2 = torch.constant.int -2
    %9 = torch.aten.transpose.int %arg1, %int-1, %int-2 : !torch.vtensor<[2,4,24,32],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,32,24],bf16>
    %10 = torch.aten.matmul %arg0, %9 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,32,24],bf16> -> !torch.vtensor<[2,4,24,24],bf16>
    %float5.656850e00 = torch.constant.float 5.6568542494923806
    %11 = torch.aten.div.Scalar %10, %float5.656850e00 : !torch.vtensor<[2,4,24,24],bf16>, !torch.float -> !torch.vtensor<[2,4,24,24],bf16>
    %int1_9 = torch.constant.int 1
    %12 = torch.aten.unsqueeze %arg3, %int1_9 : !torch.vtensor<[2,24],i1>, !torch.int -> !torch.vtensor<[2,1,24],i1>
    %int2_10 = torch.constant.int 2
    %13 = torch.aten.unsqueeze %12, %int2_10 : !torch.vtensor<[2,1,24],i1>, !torch.int -> !torch.vtensor<[2,1,1,24],i1>
    %14 = torch.aten.bitwise_not %13 : !torch.vtensor<[2,1,1,24],i1> -> !torch.vtensor<[2,1,1,24],i1>
    %float-3.389530e38_11 = torch.constant.float -3.3895313892515355E+38
    %15 = torch.aten.where.ScalarSelf %14, %float-3.389530e38_11, %8 : !torch.vtensor<[2,1,1,24],i1>, !torch.float, !torch.vtensor<[2,1,24,24],bf16> -> !torch.vtensor<[2,1,24,24],bf16>
    %int1_12 = torch.constant.int 1
    %16 = torch.aten.add.Tensor %11, %15, %int1_12 : !torch.vtensor<[2,4,24,24],bf16>, !torch.vtensor<[2,1,24,24],bf16>, !torch.int -> !torch.vtensor<[2,4,24,24],bf16>
    %int-1_13 = torch.constant.int -1
    %int6 = torch.constant.int 6
    %17 = torch.aten.softmax.int %16, %int-1_13, %int6 : !torch.vtensor<[2,4,24,24],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,24,24],f32>
    %none = torch.constant.none
    %none_14 = torch.constant.none
    %int6_15 = torch.constant.int 6
    %cpu_16 = torch.constant.device "cpu"
    %int0_17 = torch.constant.int 0
    torch.aten._assert_tensor_metadata %17, %none, %none_14, %int6_15, %cpu_16, %int0_17 : !torch.vtensor<[2,4,24,24],f32>, !torch.none, !torch.none, !torch.int, !torch.Device, !torch.int
    %int15_18 = torch.constant.int 15
    %18 = torch.prims.convert_element_type %17, %int15_18 : !torch.vtensor<[2,4,24,24],f32>, !torch.int -> !torch.vtensor<[2,4,24,24],bf16>
    %19 = torch.aten.matmul %18, %arg2 : !torch.vtensor<[2,4,24,24],bf16>, !torch.vtensor<[2,4,24,32],bf16> -> !torch.vtensor<[2,4,24,32],bf16>
    return %19 : !torch.vtensor<[2,4,24,32],bf16>
  }
  func.func @soft_cap(%arg0: !torch.vtensor<[2,4,24,32],bf16>, %arg1: !torch.vtensor<[2,4,24,32],bf16>, %arg2: !torch.vtensor<[2,4,24,32],bf16>) -> !torch.vtensor<[2,4,24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %int-1 = torch.constant.int -1
    %int-2 = torch.constant.int -2
    %0 = torch.aten.transpose.int %arg1, %int-1, %int-2 : !torch.vtensor<[2,4,24,32],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,32,24],bf16>
    %1 = torch.aten.matmul %arg0, %0 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,32,24],bf16> -> !torch.vtensor<[2,4,24,24],bf16>
    %float5.656850e00 = torch.constant.float 5.6568542494923806
    %2 = torch.aten.div.Scalar %1, %float5.656850e00 : !torch.vtensor<[2,4,24,24],bf16>, !torch.float -> !torch.vtensor<[2,4,24,24],bf16>
    %int2 = torch.constant.int 2
    %3 = torch.aten.div.Scalar %2, %int2 : !torch.vtensor<[2,4,24,24],bf16>, !torch.int -> !torch.vtensor<[2,4,24,24],bf16>
    %4 = torch.aten.tanh %3 : !torch.vtensor<[2,4,24,24],bf16> -> !torch.vtensor<[2,4,24,24],bf16>
    %int2_0 = torch.constant.int 2
    %5 = torch.aten.mul.Scalar %4, %int2_0 : !torch.vtensor<[2,4,24,24],bf16>, !torch.int -> !torch.vtensor<[2,4,24,24],bf16>
    %int24 = torch.constant.int 24
    %none = torch.constant.none
    %none_1 = torch.constant.none
    %cpu = torch.constant.device "cpu"
    %false = torch.constant.bool false
    %6 = torch.aten.arange %int24, %none, %none_1, %cpu, %false : !torch.int, !torch.none, !torch.none, !torch.Device, !torch.bool -> !torch.vtensor<[24],si64>
    %int0 = torch.constant.int 0
    %7 = torch.aten.unsqueeze %6, %int0 : !torch.vtensor<[24],si64>, !torch.int -> !torch.vtensor<[1,24],si64>
    %int24_2 = torch.constant.int 24
    %none_3 = torch.constant.none
    %none_4 = torch.constant.none
    %cpu_5 = torch.constant.device "cpu"
    %false_6 = torch.constant.bool false
    %8 = torch.aten.arange %int24_2, %none_3, %none_4, %cpu_5, %false_6 : !torch.int, !torch.none, !torch.none, !torch.Device, !torch.bool -> !torch.vtensor<[24],si64>
    %int1 = torch.constant.int 1
    %9 = torch.aten.unsqueeze %8, %int1 : !torch.vtensor<[24],si64>, !torch.int -> !torch.vtensor<[24,1],si64>
    %int1_7 = torch.constant.int 1
    %10 = torch.aten.sub.Tensor %7, %9, %int1_7 : !torch.vtensor<[1,24],si64>, !torch.vtensor<[24,1],si64>, !torch.int -> !torch.vtensor<[24,24],si64>
    %int0_8 = torch.constant.int 0
    %11 = torch.aten.gt.Scalar %10, %int0_8 : !torch.vtensor<[24,24],si64>, !torch.int -> !torch.vtensor<[24,24],i1>
    %float-3.389530e38 = torch.constant.float -3.3895313892515355E+38
    %12 = torch.aten.where.ScalarSelf %11, %float-3.389530e38, %5 : !torch.vtensor<[24,24],i1>, !torch.float, !torch.vtensor<[2,4,24,24],bf16> -> !torch.vtensor<[2,4,24,24],bf16>
    %int-1_9 = torch.constant.int -1
    %int6 = torch.constant.int 6
    %13 = torch.aten.softmax.int %12, %int-1_9, %int6 : !torch.vtensor<[2,4,24,24],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,24,24],f32>
    %none_10 = torch.constant.none
    %none_11 = torch.constant.none
    %int6_12 = torch.constant.int 6
    %cpu_13 = torch.constant.device "cpu"
    %int0_14 = torch.constant.int 0
    torch.aten._assert_tensor_metadata %13, %none_10, %none_11, %int6_12, %cpu_13, %int0_14 : !torch.vtensor<[2,4,24,24],f32>, !torch.none, !torch.none, !torch.int, !torch.Device, !torch.int
    %int15 = torch.constant.int 15
    %14 = torch.prims.convert_element_type %13, %int15 : !torch.vtensor<[2,4,24,24],f32>, !torch.int -> !torch.vtensor<[2,4,24,24],bf16>
    %15 = torch.aten.matmul %14, %arg2 : !torch.vtensor<[2,4,24,24],bf16>, !torch.vtensor<[2,4,24,32],bf16> -> !torch.vtensor<[2,4,24,32],bf16>
    return %15 : !torch.vtensor<[2,4,24,32],bf16>
  }
  func.func @prescaled(%arg0: !torch.vtensor<[2,4,24,32],bf16>, %arg1: !torch.vtensor<[2,4,24,32],bf16>, %arg2: !torch.vtensor<[2,4,24,32],bf16>) -> !torch.vtensor<[2,4,24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %float4.000000e-01 = torch.constant.float 4.000000e-01
    %0 = torch.aten.mul.Scalar %arg0, %float4.000000e-01 : !torch.vtensor<[2,4,24,32],bf16>, !torch.float -> !torch.vtensor<[2,4,24,32],bf16>
    %int2 = torch.constant.int 2
    %1 = torch.aten.div.Scalar %arg1, %int2 : !torch.vtensor<[2,4,24,32],bf16>, !torch.int -> !torch.vtensor<[2,4,24,32],bf16>
    %int-2 = torch.constant.int -2
    %int-1 = torch.constant.int -1
    %2 = torch.aten.transpose.int %1, %int-2, %int-1 : !torch.vtensor<[2,4,24,32],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,32,24],bf16>
    %3 = torch.aten.matmul %0, %2 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,32,24],bf16> -> !torch.vtensor<[2,4,24,24],bf16>
    %int-1_0 = torch.constant.int -1
    %none = torch.constant.none
    %4 = torch.aten.softmax.int %3, %int-1_0, %none : !torch.vtensor<[2,4,24,24],bf16>, !torch.int, !torch.none -> !torch.vtensor<[2,4,24,24],bf16>
    %5 = torch.aten.matmul %4, %arg2 : !torch.vtensor<[2,4,24,24],bf16>, !torch.vtensor<[2,4,24,32],bf16> -> !torch.vtensor<[2,4,24,32],bf16>
    return %5 : !torch.vtensor<[2,4,24,32],bf16>
  }
  func.func @bias_and_mask(%arg0: !torch.vtensor<[2,4,24,32],bf16>, %arg1: !torch.vtensor<[2,4,24,32],bf16>, %arg2: !torch.vtensor<[2,4,24,32],bf16>, %arg3: !torch.vtensor<[1,4,24,24],bf16>, %arg4: !torch.vtensor<[2,1,1,24],i1>) -> !torch.vtensor<[2,4,24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %int-2 = torch.constant.int -2
    %int-1 = torch.constant.int -1
    %0 = torch.aten.transpose.int %arg1, %int-2, %int-1 : !torch.vtensor<[2,4,24,32],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,32,24],bf16>
    %1 = torch.aten.matmul %arg0, %0 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,32,24],bf16> -> !torch.vtensor<[2,4,24,24],bf16>
    %int4 = torch.constant.int 4
    %2 = torch.aten.div.Scalar %1, %int4 : !torch.vtensor<[2,4,24,24],bf16>, !torch.int -> !torch.vtensor<[2,4,24,24],bf16>
    %int1 = torch.constant.int 1
    %3 = torch.aten.add.Tensor %2, %arg3, %int1 : !torch.vtensor<[2,4,24,24],bf16>, !torch.vtensor<[1,4,24,24],bf16>, !torch.int -> !torch.vtensor<[2,4,24,24],bf16>
    %float-1.000000e09 = torch.constant.float -1.000000e+09
    %4 = torch.aten.where.ScalarSelf %arg4, %float-1.000000e09, %3 : !torch.vtensor<[2,1,1,24],i1>, !torch.float, !torch.vtensor<[2,4,24,24],bf16> -> !torch.vtensor<[2,4,24,24],bf16>
    %int-1_0 = torch.constant.int -1
    %int6 = torch.constant.int 6
    %5 = torch.aten.softmax.int %4, %int-1_0, %int6 : !torch.vtensor<[2,4,24,24],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,24,24],f32>
    %none = torch.constant.none
    %none_1 = torch.constant.none
    %int6_2 = torch.constant.int 6
    %cpu = torch.constant.device "cpu"
    %int0 = torch.constant.int 0
    torch.aten._assert_tensor_metadata %5, %none, %none_1, %int6_2, %cpu, %int0 : !torch.vtensor<[2,4,24,24],f32>, !torch.none, !torch.none, !torch.int, !torch.Device, !torch.int
    %int15 = torch.constant.int 15
    %6 = torch.prims.convert_element_type %5, %int15 : !torch.vtensor<[2,4,24,24],f32>, !torch.int -> !torch.vtensor<[2,4,24,24],bf16>
    %7 = torch.aten.matmul %6, %arg2 : !torch.vtensor<[2,4,24,24],bf16>, !torch.vtensor<[2,4,24,32],bf16> -> !torch.vtensor<[2,4,24,32],bf16>
    return %7 : !torch.vtensor<[2,4,24,32],bf16>
  }
  func.func @safe_softmax(%arg0: !torch.vtensor<[2,4,24,32],bf16>, %arg1: !torch.vtensor<[2,4,24,32],bf16>, %arg2: !torch.vtensor<[2,4,24,32],bf16>, %arg3: !torch.vtensor<[2,1,24,1],i1>) -> !torch.vtensor<[2,4,24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %int-1 = torch.constant.int -1
    %int-2 = torch.constant.int -2
    %0 = torch.aten.transpose.int %arg1, %int-1, %int-2 : !torch.vtensor<[2,4,24,32],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,32,24],bf16>
    %1 = torch.aten.matmul %arg0, %0 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,32,24],bf16> -> !torch.vtensor<[2,4,24,24],bf16>
    %float5.656850e00 = torch.constant.float 5.6568542494923806
    %2 = torch.aten.div.Scalar %1, %float5.656850e00 : !torch.vtensor<[2,4,24,24],bf16>, !torch.float -> !torch.vtensor<[2,4,24,24],bf16>
    %float-Inf = torch.constant.float 0xFFF0000000000000
    %3 = torch.aten.where.ScalarSelf %arg3, %float-Inf, %2 : !torch.vtensor<[2,1,24,1],i1>, !torch.float, !torch.vtensor<[2,4,24,24],bf16> -> !torch.vtensor<[2,4,24,24],bf16>
    %int-1_0 = torch.constant.int -1
    %none = torch.constant.none
    %4 = torch.aten._safe_softmax %3, %int-1_0, %none : !torch.vtensor<[2,4,24,24],bf16>, !torch.int, !torch.none -> !torch.vtensor<[2,4,24,24],bf16>
    %5 = torch.aten.matmul %4, %arg2 : !torch.vtensor<[2,4,24,24],bf16>, !torch.vtensor<[2,4,24,32],bf16> -> !torch.vtensor<[2,4,24,32],bf16>
    return %5 : !torch.vtensor<[2,4,24,32],bf16>
  }
  func.func @factor_and_bias(%arg0: !torch.vtensor<[2,4,24,32],bf16>, %arg1: !torch.vtensor<[2,4,24,32],bf16>, %arg2: !torch.vtensor<[2,4,24,32],bf16>, %arg3: !torch.vtensor<[4,1,1],bf16>, %arg4: !torch.vtensor<[24,24],bf16>) -> !torch.vtensor<[2,4,24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %int-1 = torch.constant.int -1
    %int-2 = torch.constant.int -2
    %0 = torch.aten.transpose.int %arg1, %int-1, %int-2 : !torch.vtensor<[2,4,24,32],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,32,24],bf16>
    %1 = torch.aten.matmul %arg0, %0 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,32,24],bf16> -> !torch.vtensor<[2,4,24,24],bf16>
    %float5.656850e00 = torch.constant.float 5.6568542494923806
    %2 = torch.aten.div.Scalar %1, %float5.656850e00 : !torch.vtensor<[2,4,24,24],bf16>, !torch.float -> !torch.vtensor<[2,4,24,24],bf16>
    %3 = torch.aten.mul.Tensor %2, %arg3 : !torch.vtensor<[2,4,24,24],bf16>, !torch.vtensor<[4,1,1],bf16> -> !torch.vtensor<[2,4,24,24],bf16>
    %int1 = torch.constant.int 1
    %4 = torch.aten.add.Tensor %3, %arg4, %int1 : !torch.vtensor<[2,4,24,24],bf16>, !torch.vtensor<[24,24],bf16>, !torch.int -> !torch.vtensor<[2,4,24,24],bf16>
    %int-1_0 = torch.constant.int -1
    %int6 = torch.constant.int 6
    %5 = torch.aten.softmax.int %4, %int-1_0, %int6 : !torch.vtensor<[2,4,24,24],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,24,24],f32>
    %none = torch.constant.none
    %none_1 = torch.constant.none
    %int6_2 = torch.constant.int 6
    %cpu = torch.constant.device "cpu"
    %int0 = torch.constant.int 0
    torch.aten._assert_tensor_metadata %5, %none, %none_1, %int6_2, %cpu, %int0 : !torch.vtensor<[2,4,24,24],f32>, !torch.none, !torch.none, !torch.int, !torch.Device, !torch.int
    %int15 = torch.constant.int 15
    %6 = torch.prims.convert_element_type %5, %int15 : !torch.vtensor<[2,4,24,24],f32>, !torch.int -> !torch.vtensor<[2,4,24,24],bf16>
    %7 = torch.aten.matmul %6, %arg2 : !torch.vtensor<[2,4,24,24],bf16>, !torch.vtensor<[2,4,24,32],bf16> -> !torch.vtensor<[2,4,24,32],bf16>
    return %7 : !torch.vtensor<[2,4,24,32],bf16>
  }
  func.func @weights_returned(%arg0: !torch.vtensor<[2,4,24,32],bf16>, %arg1: !torch.vtensor<[2,4,24,32],bf16>, %arg2: !torch.vtensor<[2,4,24,32],bf16>) -> (!torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,24,24],bf16>) attributes {torch.assume_strict_symbolic_shapes} {
    %int-1 = torch.constant.int -1
    %int-2 = torch.constant.int -2
    %0 = torch.aten.transpose.int %arg1, %int-1, %int-2 : !torch.vtensor<[2,4,24,32],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,32,24],bf16>
    %1 = torch.aten.matmul %arg0, %0 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,32,24],bf16> -> !torch.vtensor<[2,4,24,24],bf16>
    %float5.656850e00 = torch.constant.float 5.6568542494923806
    %2 = torch.aten.div.Scalar %1, %float5.656850e00 : !torch.vtensor<[2,4,24,24],bf16>, !torch.float -> !torch.vtensor<[2,4,24,24],bf16>
    %int-1_0 = torch.constant.int -1
    %none = torch.constant.none
    %3 = torch.aten.softmax.int %2, %int-1_0, %none : !torch.vtensor<[2,4,24,24],bf16>, !torch.int, !torch.none -> !torch.vtensor<[2,4,24,24],bf16>
    %4 = torch.aten.matmul %3, %arg2 : !torch.vtensor<[2,4,24,24],bf16>, !torch.vtensor<[2,4,24,32],bf16> -> !torch.vtensor<[2,4,24,32],bf16>
    return %4, %3 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,24,24],bf16>
  }
  func.func @over_queries(%arg0: !torch.vtensor<[2,4,24,32],bf16>, %arg1: !torch.vtensor<[2,4,24,32],bf16>, %arg2: !torch.vtensor<[2,4,24,32],bf16>) -> !torch.vtensor<[2,4,24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %int-1 = torch.constant.int -1
    %int-2 = torch.constant.int -2
    %0 = torch.aten.transpose.int %arg1, %int-1, %int-2 : !torch.vtensor<[2,4,24,32],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,32,24],bf16>
    %1 = torch.aten.matmul %arg0, %0 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,32,24],bf16> -> !torch.vtensor<[2,4,24,24],bf16>
    %float5.656850e00 = torch.constant.float 5.6568542494923806
    %2 = torch.aten.div.Scalar %1, %float5.656850e00 : !torch.vtensor<[2,4,24,24],bf16>, !torch.float -> !torch.vtensor<[2,4,24,24],bf16>
    %int-2_0 = torch.constant.int -2
    %none = torch.constant.none
    %3 = torch.aten.softmax.int %2, %int-2_0, %none : !torch.vtensor<[2,4,24,24],bf16>, !torch.int, !torch.none -> !torch.vtensor<[2,4,24,24],bf16>
    %4 = torch.aten.matmul %3, %arg2 : !torch.vtensor<[2,4,24,24],bf16>, !torch.vtensor<[2,4,24,32],bf16> -> !torch.vtensor<[2,4,24,32],bf16>
    return %4 : !torch.vtensor<[2,4,24,32],bf16>
  }
  func.func @transposed_weights(%arg0: !torch.vtensor<[2,4,24,32],bf16>, %arg1: !torch.vtensor<[2,4,24,32],bf16>, %arg2: !torch.vtensor<[2,4,24,32],bf16>) -> !torch.vtensor<[2,4,24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %int-1 = torch.constant.int -1
    %int-2 = torch.constant.int -2
    %0 = torch.aten.transpose.int %arg1, %int-1, %int-2 : !torch.vtensor<[2,4,24,32],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,32,24],bf16>
    %1 = torch.aten.matmul %arg0, %0 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,32,24],bf16> -> !torch.vtensor<[2,4,24,24],bf16>
    %float5.656850e00 = torch.constant.float 5.6568542494923806
    %2 = torch.aten.div.Scalar %1, %float5.656850e00 : !torch.vtensor<[2,4,24,24],bf16>, !torch.float -> !torch.vtensor<[2,4,24,24],bf16>
    %int-1_0 = torch.constant.int -1
    %none = torch.constant.none
    %3 = torch.aten.softmax.int %2, %int-1_0, %none : !torch.vtensor<[2,4,24,24],bf16>, !torch.int, !torch.none -> !torch.vtensor<[2,4,24,24],bf16>
    %int-2_1 = torch.constant.int -2
    %int-1_2 = torch.constant.int -1
    %4 = torch.aten.transpose.int %3, %int-2_1, %int-1_2 : !torch.vtensor<[2,4,24,24],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,24,24],bf16>
    %5 = torch.aten.matmul %4, %arg2 : !torch.vtensor<[2,4,24,24],bf16>, !torch.vtensor<[2,4,24,32],bf16> -> !torch.vtensor<[2,4,24,32],bf16>
    return %5 : !torch.vtensor<[2,4,24,32],bf16>
  }
  func.func @wide(%arg0: !torch.vtensor<[2,1,24,640],bf16>, %arg1: !torch.vtensor<[2,1,24,640],bf16>, %arg2: !torch.vtensor<[2,1,24,32],bf16>) -> !torch.vtensor<[2,1,24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %none = torch.constant.none
    %float0.000000e00 = torch.constant.float 0.000000e+00
    %false = torch.constant.bool false
    %none_0 = torch.constant.none
    %false_1 = torch.constant.bool false
    %0 = torch.aten.scaled_dot_product_attention %arg0, %arg1, %arg2, %none, %float0.000000e00, %false, %none_0, %false_1 : !torch.vtensor<[2,1,24,640],bf16>, !torch.vtensor<[2,1,24,640],bf16>, !torch.vtensor<[2,1,24,32],bf16>, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[2,1,24,32],bf16>
    return %0 : !torch.vtensor<[2,1,24,32],bf16>
  }
  func.func @late_division(%arg0: !torch.vtensor<[2,4,24,32],bf16>, %arg1: !torch.vtensor<[2,4,24,32],bf16>, %arg2: !torch.vtensor<[2,4,24,32],bf16>) -> !torch.vtensor<[2,4,24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %int-1 = torch.constant.int -1
    %int-2 = torch.constant.int -2
    %0 = torch.aten.transpose.int %arg1, %int-1, %int-2 : !torch.vtensor<[2,4,24,32],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,32,24],bf16>
    %1 = torch.aten.matmul %arg0, %0 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,32,24],bf16> -> !torch.vtensor<[2,4,24,24],bf16>
    %float5.656850e00 = torch.constant.float 5.6568542494923806
    %2 = torch.aten.div.Scalar %1, %float5.656850e00 : !torch.vtensor<[2,4,24,24],bf16>, !torch.float -> !torch.vtensor<[2,4,24,24],bf16>
    %none = torch.constant.none
    %none_0 = torch.constant.none
    %int15 = torch.constant.int 15
    %cpu = torch.constant.device "cpu"
    %int0 = torch.constant.int 0
    torch.aten._assert_tensor_metadata %2, %none, %none_0, %int15, %cpu, %int0 : !torch.vtensor<[2,4,24,24],bf16>, !torch.none, !torch.none, !torch.int, !torch.Device, !torch.int
    %int6 = torch.constant.int 6
    %3 = torch.prims.convert_element_type %2, %int6 : !torch.vtensor<[2,4,24,24],bf16>, !torch.int -> !torch.vtensor<[2,4,24,24],f32>
    %int-1_1 = torch.constant.int -1
    %4 = torch.prim.ListConstruct %int-1_1 : (!torch.int) -> !torch.list<int>
    %true = torch.constant.bool true
    %5 = torch.aten.amax %3, %4, %true : !torch.vtensor<[2,4,24,24],f32>, !torch.list<int>, !torch.bool -> !torch.vtensor<[2,4,24,1],f32>
    %int1 = torch.constant.int 1
    %6 = torch.aten.sub.Tensor %3, %5, %int1 : !torch.vtensor<[2,4,24,24],f32>, !torch.vtensor<[2,4,24,1],f32>, !torch.int -> !torch.vtensor<[2,4,24,24],f32>
    %7 = torch.aten.exp %6 : !torch.vtensor<[2,4,24,24],f32> -> !torch.vtensor<[2,4,24,24],f32>
    %none_2 = torch.constant.none
    %none_3 = torch.constant.none
    %int6_4 = torch.constant.int 6
    %cpu_5 = torch.constant.device "cpu"
    %int0_6 = torch.constant.int 0
    torch.aten._assert_tensor_metadata %7, %none_2, %none_3, %int6_4, %cpu_5, %int0_6 : !torch.vtensor<[2,4,24,24],f32>, !torch.none, !torch.none, !torch.int, !torch.Device, !torch.int
    %int15_7 = torch.constant.int 15
    %8 = torch.prims.convert_element_type %7, %int15_7 : !torch.vtensor<[2,4,24,24],f32>, !torch.int -> !torch.vtensor<[2,4,24,24],bf16>
    %9 = torch.aten.matmul %8, %arg2 : !torch.vtensor<[2,4,24,24],bf16>, !torch.vtensor<[2,4,24,32],bf16> -> !torch.vtensor<[2,4,24,32],bf16>
    %int-1_8 = torch.constant.int -1
    %10 = torch.prim.ListConstruct %int-1_8 : (!torch.int) -> !torch.list<int>
    %true_9 = torch.constant.bool true
    %none_10 = torch.constant.none
    %11 = torch.aten.sum.dim_IntList %7, %10, %true_9, %none_10 : !torch.vtensor<[2,4,24,24],f32>, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor<[2,4,24,1],f32>
    %12 = torch.aten.div.Tensor %9, %11 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,24,1],f32> -> !torch.vtensor<[2,4,24,32],f32>
    %none_11 = torch.constant.none
    %none_12 = torch.constant.none
    %int6_13 = torch.constant.int 6
    %cpu_14 = torch.constant.device "cpu"
    %int0_15 = torch.constant.int 0
    torch.aten._assert_tensor_metadata %12, %none_11, %none_12, %int6_13, %cpu_14, %int0_15 : !torch.vtensor<[2,4,24,32],f32>, !torch.none, !torch.none, !torch.int, !torch.Device, !torch.int
    %int15_16 = torch.constant.int 15
    %13 = torch.prims.convert_element_type %12, %int15_16 : !torch.vtensor<[2,4,24,32],f32>, !torch.int -> !torch.vtensor<[2,4,24,32],bf16>
    return %13 : !torch.vtensor<[2,4,24,32],bf16>
  }
  func.func @late_division_by_columns(%arg0: !torch.vtensor<[2,4,24,32],bf16>, %arg1: !torch.vtensor<[2,4,24,32],bf16>, %arg2: !torch.vtensor<[2,4,24,32],bf16>) -> !torch.vtensor<[2,4,24,32],bf16> attributes {torch.assume_strict_symbolic_shapes} {
    %int-1 = torch.constant.int -1
    %int-2 = torch.constant.int -2
    %0 = torch.aten.transpose.int %arg1, %int-1, %int-2 : !torch.vtensor<[2,4,24,32],bf16>, !torch.int, !torch.int -> !torch.vtensor<[2,4,32,24],bf16>
    %1 = torch.aten.matmul %arg0, %0 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,32,24],bf16> -> !torch.vtensor<[2,4,24,24],bf16>
    %float5.656850e00 = torch.constant.float 5.6568542494923806
    %2 = torch.aten.div.Scalar %1, %float5.656850e00 : !torch.vtensor<[2,4,24,24],bf16>, !torch.float -> !torch.vtensor<[2,4,24,24],bf16>
    %none = torch.constant.none
    %none_0 = torch.constant.none
    %int15 = torch.constant.int 15
    %cpu = torch.constant.device "cpu"
    %int0 = torch.constant.int 0
    torch.aten._assert_tensor_metadata %2, %none, %none_0, %int15, %cpu, %int0 : !torch.vtensor<[2,4,24,24],bf16>, !torch.none, !torch.none, !torch.int, !torch.Device, !torch.int
    %int6 = torch.constant.int 6
    %3 = torch.prims.convert_element_type %2, %int6 : !torch.vtensor<[2,4,24,24],bf16>, !torch.int -> !torch.vtensor<[2,4,24,24],f32>
    %int-1_1 = torch.constant.int -1
    %4 = torch.prim.ListConstruct %int-1_1 : (!torch.int) -> !torch.list<int>
    %true = torch.constant.bool true
    %5 = torch.aten.amax %3, %4, %true : !torch.vtensor<[2,4,24,24],f32>, !torch.list<int>, !torch.bool -> !torch.vtensor<[2,4,24,1],f32>
    %int1 = torch.constant.int 1
    %6 = torch.aten.sub.Tensor %3, %5, %int1 : !torch.vtensor<[2,4,24,24],f32>, !torch.vtensor<[2,4,24,1],f32>, !torch.int -> !torch.vtensor<[2,4,24,24],f32>
    %7 = torch.aten.exp %6 : !torch.vtensor<[2,4,24,24],f32> -> !torch.vtensor<[2,4,24,24],f32>
    %none_2 = torch.constant.none
    %none_3 = torch.constant.none
    %int6_4 = torch.constant.int 6
    %cpu_5 = torch.constant.device "cpu"
    %int0_6 = torch.constant.int 0
    torch.aten._assert_tensor_metadata %7, %none_2, %none_3, %int6_4, %cpu_5, %int0_6 : !torch.vtensor<[2,4,24,24],f32>, !torch.none, !torch.none, !torch.int, !torch.Device, !torch.int
    %int15_7 = torch.constant.int 15
    %8 = torch.prims.convert_element_type %7, %int15_7 : !torch.vtensor<[2,4,24,24],f32>, !torch.int -> !torch.vtensor<[2,4,24,24],bf16>
    %9 = torch.aten.matmul %8, %arg2 : !torch.vtensor<[2,4,24,24],bf16>, !torch.vtensor<[2,4,24,32],bf16> -> !torch.vtensor<[2,4,24,32],bf16>
    %int-1_8 = torch.constant.int -1
    %10 = torch.prim.ListConstruct %int-1_8 : (!torch.int) -> !torch.list<int>
    %true_9 = torch.constant.bool true
    %none_10 = torch.constant.none
    %columns = torch.aten.transpose.int %7, %int-1, %int-2 : !torch.vtensor<[2,4,24,24],f32>, !torch.int, !torch.int -> !torch.vtensor<[2,4,24,24],f32>
    %11 = torch.aten.sum.dim_IntList %columns, %10, %true_9, %none_10 : !torch.vtensor<[2,4,24,24],f32>, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor<[2,4,24,1],f32>
    %12 = torch.aten.div.Tensor %9, %11 : !torch.vtensor<[2,4,24,32],bf16>, !torch.vtensor<[2,4,24,1],f32> -> !torch.vtensor<[2,4,24,32],f32>
    %none_11 = torch.constant.none
    %none_12 = torch.constant.none
    %int6_13 = torch.constant.int 6
    %cpu_14 = torch.constant.device "cpu"
    %int0_15 = torch.constant.int 0
    torch.aten._assert_tensor_metadata %12, %none_11, %none_12, %int6_13, %cpu_14, %int0_15 : !torch.vtensor<[2,4,24,32],f32>, !torch.none, !torch.none, !torch.int, !torch.Device, !torch.int
    %int15_16 = torch.constant.int 15
    %13 = torch.prims.convert_element_type %12, %int15_16 : !torch.vtensor<[2,4,24,32],f32>, !torch.int -> !torch.vtensor<[2,4,24,32],bf16>
    return %13 : !torch.vtensor<[2,4,24,32],bf16>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_24_24_torch.uint8: "0x01000000010000000000000000000000000000000000000000000000010100000000000000000000000000000000000000000000010101000000000000000000000000000000000000000000010101010000000000000000000000000000000000000000010101010100000000000000000000000000000000000000010101010101000000000000000000000000000000000000000101010101010000000000000000000000000000000000000001010101010100000000000000000000000000000000000000010101010101000000000000000000000000000000000000000101010101010000000000000000000000000000000000000001010101010100000000000000000000000000000000000000010101010101000000000000000000000000000000000000000101010101010000000000000000000000000000000000000001010101010100000000000000000000000000000000000000010101010101000000000000000000000000000000000000000101010101010000000000000000000000000000000000000001010101010100000000000000000000000000000000000000010101010101000000000000000000000000000000000000000101010101010000000000000000000000000000000000000001010101010100000000000000000000000000000000000000010101010101000000000000000000000000000000000000000101010101010000000000000000000000000000000000000001010101010100000000000000000000000000000000000000010101010101"
    }
  }
#-}
