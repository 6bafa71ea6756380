func.func @quantize_per_tensor_0(%quantize_per_tensor_0_0: !torch.vtensor<[3,8],f32>) -> (!torch.vtensor<[3,8],si8>) {
  %quantize_per_tensor_0_1 = torch.constant.float 0.5
  %quantize_per_tensor_0_2 = torch.constant.int 3
  %quantize_per_tensor_0_3 = torch.constant.int -128
  %quantize_per_tensor_0_4 = torch.constant.int 127
  %quantize_per_tensor_0_5 = torch.constant.int 1
  %quantize_per_tensor_0_result_0_0 = torch.operator "torch.quantized_decomposed.quantize_per_tensor"(%quantize_per_tensor_0_0, %quantize_per_tensor_0_1, %quantize_per_tensor_0_2, %quantize_per_tensor_0_3, %quantize_per_tensor_0_4, %quantize_per_tensor_0_5) : (!torch.vtensor<[3,8],f32>, !torch.float, !torch.int, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],si8>)
  return %quantize_per_tensor_0_result_0_0 : !torch.vtensor<[3,8],si8>
}

func.func @quantize_per_tensor_1(%quantize_per_tensor_1_0: !torch.vtensor<[3,8],f32>) -> (!torch.vtensor<[3,8],ui8>) {
  %quantize_per_tensor_1_1 = torch.constant.float 0.031
  %quantize_per_tensor_1_2 = torch.constant.int 255
  %quantize_per_tensor_1_3 = torch.constant.int 0
  %quantize_per_tensor_1_4 = torch.constant.int 255
  %quantize_per_tensor_1_5 = torch.constant.int 0
  %quantize_per_tensor_1_result_0_0 = torch.operator "torch.quantized_decomposed.quantize_per_tensor"(%quantize_per_tensor_1_0, %quantize_per_tensor_1_1, %quantize_per_tensor_1_2, %quantize_per_tensor_1_3, %quantize_per_tensor_1_4, %quantize_per_tensor_1_5) : (!torch.vtensor<[3,8],f32>, !torch.float, !torch.int, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],ui8>)
  return %quantize_per_tensor_1_result_0_0 : !torch.vtensor<[3,8],ui8>
}

func.func @quantize_per_tensor_2(%quantize_per_tensor_2_0: !torch.vtensor<[3,8],f16>) -> (!torch.vtensor<[3,8],si8>) {
  %quantize_per_tensor_2_1 = torch.constant.float 0.5
  %quantize_per_tensor_2_2 = torch.constant.int 0
  %quantize_per_tensor_2_3 = torch.constant.int -8
  %quantize_per_tensor_2_4 = torch.constant.int 7
  %quantize_per_tensor_2_5 = torch.constant.int 1
  %quantize_per_tensor_2_result_0_0 = torch.operator "torch.quantized_decomposed.quantize_per_tensor"(%quantize_per_tensor_2_0, %quantize_per_tensor_2_1, %quantize_per_tensor_2_2, %quantize_per_tensor_2_3, %quantize_per_tensor_2_4, %quantize_per_tensor_2_5) : (!torch.vtensor<[3,8],f16>, !torch.float, !torch.int, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],si8>)
  return %quantize_per_tensor_2_result_0_0 : !torch.vtensor<[3,8],si8>
}

func.func @quantize_per_tensor_3(%quantize_per_tensor_3_0: !torch.vtensor<[3,8],f32>) -> (!torch.vtensor<[3,8],si16>) {
  %quantize_per_tensor_3_1 = torch.constant.float 0.001
  %quantize_per_tensor_3_2 = torch.constant.int -7
  %quantize_per_tensor_3_3 = torch.constant.int -32768
  %quantize_per_tensor_3_4 = torch.constant.int 32767
  %quantize_per_tensor_3_5 = torch.constant.int 2
  %quantize_per_tensor_3_result_0_0 = torch.operator "torch.quantized_decomposed.quantize_per_tensor"(%quantize_per_tensor_3_0, %quantize_per_tensor_3_1, %quantize_per_tensor_3_2, %quantize_per_tensor_3_3, %quantize_per_tensor_3_4, %quantize_per_tensor_3_5) : (!torch.vtensor<[3,8],f32>, !torch.float, !torch.int, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],si16>)
  return %quantize_per_tensor_3_result_0_0 : !torch.vtensor<[3,8],si16>
}

func.func @quantize_per_tensor_4(%quantize_per_tensor_4_0: !torch.vtensor<[3,8],f32>, %quantize_per_tensor_4_1: !torch.vtensor<[],f32>, %quantize_per_tensor_4_2: !torch.vtensor<[],si64>) -> (!torch.vtensor<[3,8],si8>) {
  %quantize_per_tensor_4_3 = torch.constant.int -128
  %quantize_per_tensor_4_4 = torch.constant.int 127
  %quantize_per_tensor_4_5 = torch.constant.int 1
  %quantize_per_tensor_4_result_0_0 = torch.operator "torch.quantized_decomposed.quantize_per_tensor.tensor"(%quantize_per_tensor_4_0, %quantize_per_tensor_4_1, %quantize_per_tensor_4_2, %quantize_per_tensor_4_3, %quantize_per_tensor_4_4, %quantize_per_tensor_4_5) : (!torch.vtensor<[3,8],f32>, !torch.vtensor<[],f32>, !torch.vtensor<[],si64>, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],si8>)
  return %quantize_per_tensor_4_result_0_0 : !torch.vtensor<[3,8],si8>
}

func.func @quantize_per_channel_5(%quantize_per_channel_5_0: !torch.vtensor<[3,8],f32>, %quantize_per_channel_5_1: !torch.vtensor<[3],f32>, %quantize_per_channel_5_2: !torch.vtensor<[3],si64>) -> (!torch.vtensor<[3,8],si8>) {
  %quantize_per_channel_5_3 = torch.constant.int 0
  %quantize_per_channel_5_4 = torch.constant.int -128
  %quantize_per_channel_5_5 = torch.constant.int 127
  %quantize_per_channel_5_6 = torch.constant.int 1
  %quantize_per_channel_5_result_0_0 = torch.operator "torch.quantized_decomposed.quantize_per_channel"(%quantize_per_channel_5_0, %quantize_per_channel_5_1, %quantize_per_channel_5_2, %quantize_per_channel_5_3, %quantize_per_channel_5_4, %quantize_per_channel_5_5, %quantize_per_channel_5_6) : (!torch.vtensor<[3,8],f32>, !torch.vtensor<[3],f32>, !torch.vtensor<[3],si64>, !torch.int, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],si8>)
  return %quantize_per_channel_5_result_0_0 : !torch.vtensor<[3,8],si8>
}

func.func @quantize_per_channel_6(%quantize_per_channel_6_0: !torch.vtensor<[8,3],f32>, %quantize_per_channel_6_1: !torch.vtensor<[3],f64>, %quantize_per_channel_6_2: !torch.vtensor<[3],si64>) -> (!torch.vtensor<[8,3],si8>) {
  %quantize_per_channel_6_3 = torch.constant.int 1
  %quantize_per_channel_6_4 = torch.constant.int -128
  %quantize_per_channel_6_5 = torch.constant.int 127
  %quantize_per_channel_6_6 = torch.constant.int 1
  %quantize_per_channel_6_result_0_0 = torch.operator "torch.quantized_decomposed.quantize_per_channel"(%quantize_per_channel_6_0, %quantize_per_channel_6_1, %quantize_per_channel_6_2, %quantize_per_channel_6_3, %quantize_per_channel_6_4, %quantize_per_channel_6_5, %quantize_per_channel_6_6) : (!torch.vtensor<[8,3],f32>, !torch.vtensor<[3],f64>, !torch.vtensor<[3],si64>, !torch.int, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[8,3],si8>)
  return %quantize_per_channel_6_result_0_0 : !torch.vtensor<[8,3],si8>
}

func.func @dequantize_per_tensor_7(%dequantize_per_tensor_7_0: !torch.vtensor<[3,8],si8>) -> (!torch.vtensor<[3,8],f32>) {
  %dequantize_per_tensor_7_1 = torch.constant.float 0.031
  %dequantize_per_tensor_7_2 = torch.constant.int 127
  %dequantize_per_tensor_7_3 = torch.constant.int -128
  %dequantize_per_tensor_7_4 = torch.constant.int 127
  %dequantize_per_tensor_7_5 = torch.constant.int 1
  %dequantize_per_tensor_7_result_0_0 = torch.operator "torch.quantized_decomposed.dequantize_per_tensor"(%dequantize_per_tensor_7_0, %dequantize_per_tensor_7_1, %dequantize_per_tensor_7_2, %dequantize_per_tensor_7_3, %dequantize_per_tensor_7_4, %dequantize_per_tensor_7_5) : (!torch.vtensor<[3,8],si8>, !torch.float, !torch.int, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],f32>)
  return %dequantize_per_tensor_7_result_0_0 : !torch.vtensor<[3,8],f32>
}

func.func @dequantize_per_tensor_8(%dequantize_per_tensor_8_0: !torch.vtensor<[3,8],ui8>) -> (!torch.vtensor<[3,8],f16>) {
  %dequantize_per_tensor_8_1 = torch.constant.float 0.25
  %dequantize_per_tensor_8_2 = torch.constant.int 200
  %dequantize_per_tensor_8_3 = torch.constant.int 0
  %dequantize_per_tensor_8_4 = torch.constant.int 255
  %dequantize_per_tensor_8_5 = torch.constant.int 0
  %dequantize_per_tensor_8_6 = torch.constant.int 5
  %dequantize_per_tensor_8_result_0_0 = torch.operator "torch.quantized_decomposed.dequantize_per_tensor"(%dequantize_per_tensor_8_0, %dequantize_per_tensor_8_1, %dequantize_per_tensor_8_2, %dequantize_per_tensor_8_3, %dequantize_per_tensor_8_4, %dequantize_per_tensor_8_5, %dequantize_per_tensor_8_6) : (!torch.vtensor<[3,8],ui8>, !torch.float, !torch.int, !torch.int, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],f16>)
  return %dequantize_per_tensor_8_result_0_0 : !torch.vtensor<[3,8],f16>
}

func.func @dequantize_per_tensor_9(%dequantize_per_tensor_9_0: !torch.vtensor<[3,8],si8>, %dequantize_per_tensor_9_1: !torch.vtensor<[],f32>, %dequantize_per_tensor_9_2: !torch.vtensor<[],si64>) -> (!torch.vtensor<[3,8],f32>) {
  %dequantize_per_tensor_9_3 = torch.constant.int -128
  %dequantize_per_tensor_9_4 = torch.constant.int 127
  %dequantize_per_tensor_9_5 = torch.constant.int 1
  %dequantize_per_tensor_9_result_0_0 = torch.operator "torch.quantized_decomposed.dequantize_per_tensor.tensor"(%dequantize_per_tensor_9_0, %dequantize_per_tensor_9_1, %dequantize_per_tensor_9_2, %dequantize_per_tensor_9_3, %dequantize_per_tensor_9_4, %dequantize_per_tensor_9_5) : (!torch.vtensor<[3,8],si8>, !torch.vtensor<[],f32>, !torch.vtensor<[],si64>, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],f32>)
  return %dequantize_per_tensor_9_result_0_0 : !torch.vtensor<[3,8],f32>
}

func.func @dequantize_per_channel_10(%dequantize_per_channel_10_0: !torch.vtensor<[3,8],si8>, %dequantize_per_channel_10_1: !torch.vtensor<[3],f32>, %dequantize_per_channel_10_2: !torch.vtensor<[3],si64>) -> (!torch.vtensor<[3,8],f32>) {
  %dequantize_per_channel_10_3 = torch.constant.int 0
  %dequantize_per_channel_10_4 = torch.constant.int -128
  %dequantize_per_channel_10_5 = torch.constant.int 127
  %dequantize_per_channel_10_6 = torch.constant.int 1
  %dequantize_per_channel_10_result_0_0 = torch.operator "torch.quantized_decomposed.dequantize_per_channel"(%dequantize_per_channel_10_0, %dequantize_per_channel_10_1, %dequantize_per_channel_10_2, %dequantize_per_channel_10_3, %dequantize_per_channel_10_4, %dequantize_per_channel_10_5, %dequantize_per_channel_10_6) : (!torch.vtensor<[3,8],si8>, !torch.vtensor<[3],f32>, !torch.vtensor<[3],si64>, !torch.int, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],f32>)
  return %dequantize_per_channel_10_result_0_0 : !torch.vtensor<[3,8],f32>
}

func.func @dequantize_per_channel_11(%dequantize_per_channel_11_0: !torch.vtensor<[3,8],si8>, %dequantize_per_channel_11_1: !torch.vtensor<[3],f64>) -> (!torch.vtensor<[3,8],f32>) {
  %dequantize_per_channel_11_2 = torch.constant.none
  %dequantize_per_channel_11_3 = torch.constant.int 0
  %dequantize_per_channel_11_4 = torch.constant.int -128
  %dequantize_per_channel_11_5 = torch.constant.int 127
  %dequantize_per_channel_11_6 = torch.constant.int 1
  %dequantize_per_channel_11_result_0_0 = torch.operator "torch.quantized_decomposed.dequantize_per_channel"(%dequantize_per_channel_11_0, %dequantize_per_channel_11_1, %dequantize_per_channel_11_2, %dequantize_per_channel_11_3, %dequantize_per_channel_11_4, %dequantize_per_channel_11_5, %dequantize_per_channel_11_6) : (!torch.vtensor<[3,8],si8>, !torch.vtensor<[3],f64>, !torch.none, !torch.int, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],f32>)
  return %dequantize_per_channel_11_result_0_0 : !torch.vtensor<[3,8],f32>
}

func.func @quantize_per_channel_group_12(%quantize_per_channel_group_12_0: !torch.vtensor<[3,8],f32>, %quantize_per_channel_group_12_1: !torch.vtensor<[3,2],f32>, %quantize_per_channel_group_12_2: !torch.vtensor<[3,2],si8>) -> (!torch.vtensor<[3,8],si8>) {
  %quantize_per_channel_group_12_3 = torch.constant.int -8
  %quantize_per_channel_group_12_4 = torch.constant.int 7
  %quantize_per_channel_group_12_5 = torch.constant.int 1
  %quantize_per_channel_group_12_6 = torch.constant.int 4
  %quantize_per_channel_group_12_result_0_0 = torch.operator "torch.quantized_decomposed.quantize_per_channel_group"(%quantize_per_channel_group_12_0, %quantize_per_channel_group_12_1, %quantize_per_channel_group_12_2, %quantize_per_channel_group_12_3, %quantize_per_channel_group_12_4, %quantize_per_channel_group_12_5, %quantize_per_channel_group_12_6) : (!torch.vtensor<[3,8],f32>, !torch.vtensor<[3,2],f32>, !torch.vtensor<[3,2],si8>, !torch.int, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],si8>)
  return %quantize_per_channel_group_12_result_0_0 : !torch.vtensor<[3,8],si8>
}

func.func @dequantize_per_channel_group_13(%dequantize_per_channel_group_13_0: !torch.vtensor<[3,8],si8>, %dequantize_per_channel_group_13_1: !torch.vtensor<[3,2],f32>, %dequantize_per_channel_group_13_2: !torch.vtensor<[3,2],si8>) -> (!torch.vtensor<[3,8],f32>) {
  %dequantize_per_channel_group_13_3 = torch.constant.int -8
  %dequantize_per_channel_group_13_4 = torch.constant.int 7
  %dequantize_per_channel_group_13_5 = torch.constant.int 1
  %dequantize_per_channel_group_13_6 = torch.constant.int 4
  %dequantize_per_channel_group_13_7 = torch.constant.int 6
  %dequantize_per_channel_group_13_result_0_0 = torch.operator "torch.quantized_decomposed.dequantize_per_channel_group"(%dequantize_per_channel_group_13_0, %dequantize_per_channel_group_13_1, %dequantize_per_channel_group_13_2, %dequantize_per_channel_group_13_3, %dequantize_per_channel_group_13_4, %dequantize_per_channel_group_13_5, %dequantize_per_channel_group_13_6, %dequantize_per_channel_group_13_7) : (!torch.vtensor<[3,8],si8>, !torch.vtensor<[3,2],f32>, !torch.vtensor<[3,2],si8>, !torch.int, !torch.int, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],f32>)
  return %dequantize_per_channel_group_13_result_0_0 : !torch.vtensor<[3,8],f32>
}

func.func @fake_quantize_per_tensor_affine_14(%fake_quantize_per_tensor_affine_14_0: !torch.vtensor<[3,8],f32>) -> (!torch.vtensor<[3,8],f32>) {
  %fake_quantize_per_tensor_affine_14_1 = torch.constant.float 0.5
  %fake_quantize_per_tensor_affine_14_2 = torch.constant.int 3
  %fake_quantize_per_tensor_affine_14_3 = torch.constant.int -8
  %fake_quantize_per_tensor_affine_14_4 = torch.constant.int 7
  %fake_quantize_per_tensor_affine_14_result_0_0 = torch.operator "torch.aten.fake_quantize_per_tensor_affine"(%fake_quantize_per_tensor_affine_14_0, %fake_quantize_per_tensor_affine_14_1, %fake_quantize_per_tensor_affine_14_2, %fake_quantize_per_tensor_affine_14_3, %fake_quantize_per_tensor_affine_14_4) : (!torch.vtensor<[3,8],f32>, !torch.float, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],f32>)
  return %fake_quantize_per_tensor_affine_14_result_0_0 : !torch.vtensor<[3,8],f32>
}

func.func @fake_quantize_per_channel_affine_15(%fake_quantize_per_channel_affine_15_0: !torch.vtensor<[3,8],f32>, %fake_quantize_per_channel_affine_15_1: !torch.vtensor<[3],f32>, %fake_quantize_per_channel_affine_15_2: !torch.vtensor<[3],si32>) -> (!torch.vtensor<[3,8],f32>) {
  %fake_quantize_per_channel_affine_15_3 = torch.constant.int 0
  %fake_quantize_per_channel_affine_15_4 = torch.constant.int -128
  %fake_quantize_per_channel_affine_15_5 = torch.constant.int 127
  %fake_quantize_per_channel_affine_15_result_0_0 = torch.operator "torch.aten.fake_quantize_per_channel_affine"(%fake_quantize_per_channel_affine_15_0, %fake_quantize_per_channel_affine_15_1, %fake_quantize_per_channel_affine_15_2, %fake_quantize_per_channel_affine_15_3, %fake_quantize_per_channel_affine_15_4, %fake_quantize_per_channel_affine_15_5) : (!torch.vtensor<[3,8],f32>, !torch.vtensor<[3],f32>, !torch.vtensor<[3],si32>, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],f32>)
  return %fake_quantize_per_channel_affine_15_result_0_0 : !torch.vtensor<[3,8],f32>
}

func.func @fake_quantize_per_tensor_affine_cachemask_16(%fake_quantize_per_tensor_affine_cachemask_16_0: !torch.vtensor<[3,8],f32>) -> (!torch.vtensor<[3,8],f32>, !torch.vtensor<[3,8],i1>) {
  %fake_quantize_per_tensor_affine_cachemask_16_1 = torch.constant.float 0.5
  %fake_quantize_per_tensor_affine_cachemask_16_2 = torch.constant.int 3
  %fake_quantize_per_tensor_affine_cachemask_16_3 = torch.constant.int -8
  %fake_quantize_per_tensor_affine_cachemask_16_4 = torch.constant.int 7
  %fake_quantize_per_tensor_affine_cachemask_16_result_0_0, %fake_quantize_per_tensor_affine_cachemask_16_result_0_1 = torch.operator "torch.aten.fake_quantize_per_tensor_affine_cachemask"(%fake_quantize_per_tensor_affine_cachemask_16_0, %fake_quantize_per_tensor_affine_cachemask_16_1, %fake_quantize_per_tensor_affine_cachemask_16_2, %fake_quantize_per_tensor_affine_cachemask_16_3, %fake_quantize_per_tensor_affine_cachemask_16_4) : (!torch.vtensor<[3,8],f32>, !torch.float, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],f32>, !torch.vtensor<[3,8],i1>)
  return %fake_quantize_per_tensor_affine_cachemask_16_result_0_0, %fake_quantize_per_tensor_affine_cachemask_16_result_0_1 : !torch.vtensor<[3,8],f32>, !torch.vtensor<[3,8],i1>
}

func.func @fake_quantize_per_channel_affine_cachemask_17(%fake_quantize_per_channel_affine_cachemask_17_0: !torch.vtensor<[3,8],f32>, %fake_quantize_per_channel_affine_cachemask_17_1: !torch.vtensor<[3],f32>, %fake_quantize_per_channel_affine_cachemask_17_2: !torch.vtensor<[3],si32>) -> (!torch.vtensor<[3,8],f32>, !torch.vtensor<[3,8],i1>) {
  %fake_quantize_per_channel_affine_cachemask_17_3 = torch.constant.int 0
  %fake_quantize_per_channel_affine_cachemask_17_4 = torch.constant.int -128
  %fake_quantize_per_channel_affine_cachemask_17_5 = torch.constant.int 127
  %fake_quantize_per_channel_affine_cachemask_17_result_0_0, %fake_quantize_per_channel_affine_cachemask_17_result_0_1 = torch.operator "torch.aten.fake_quantize_per_channel_affine_cachemask"(%fake_quantize_per_channel_affine_cachemask_17_0, %fake_quantize_per_channel_affine_cachemask_17_1, %fake_quantize_per_channel_affine_cachemask_17_2, %fake_quantize_per_channel_affine_cachemask_17_3, %fake_quantize_per_channel_affine_cachemask_17_4, %fake_quantize_per_channel_affine_cachemask_17_5) : (!torch.vtensor<[3,8],f32>, !torch.vtensor<[3],f32>, !torch.vtensor<[3],si32>, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],f32>, !torch.vtensor<[3,8],i1>)
  return %fake_quantize_per_channel_affine_cachemask_17_result_0_0, %fake_quantize_per_channel_affine_cachemask_17_result_0_1 : !torch.vtensor<[3,8],f32>, !torch.vtensor<[3,8],i1>
}

func.func @fake_quantize_per_tensor_affine_18(%fake_quantize_per_tensor_affine_18_0: !torch.vtensor<[3,8],f32>, %fake_quantize_per_tensor_affine_18_1: !torch.vtensor<[1],f32>, %fake_quantize_per_tensor_affine_18_2: !torch.vtensor<[1],si32>) -> (!torch.vtensor<[3,8],f32>) {
  %fake_quantize_per_tensor_affine_18_3 = torch.constant.int 0
  %fake_quantize_per_tensor_affine_18_4 = torch.constant.int 255
  %fake_quantize_per_tensor_affine_18_result_0_0 = torch.operator "torch.aten.fake_quantize_per_tensor_affine.tensor_qparams"(%fake_quantize_per_tensor_affine_18_0, %fake_quantize_per_tensor_affine_18_1, %fake_quantize_per_tensor_affine_18_2, %fake_quantize_per_tensor_affine_18_3, %fake_quantize_per_tensor_affine_18_4) : (!torch.vtensor<[3,8],f32>, !torch.vtensor<[1],f32>, !torch.vtensor<[1],si32>, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],f32>)
  return %fake_quantize_per_tensor_affine_18_result_0_0 : !torch.vtensor<[3,8],f32>
}

func.func @quantize_per_tensor_19(%quantize_per_tensor_19_0: !torch.vtensor<[3,8],f32>) -> (!torch.vtensor<[3,8],si8>) {
  %quantize_per_tensor_19_1 = torch.constant.float 0.5
  %quantize_per_tensor_19_2 = torch.constant.int 3
  %quantize_per_tensor_19_3 = torch.constant.int 12
  %quantize_per_tensor_19_result_0_0 = torch.operator "torch.aten.quantize_per_tensor"(%quantize_per_tensor_19_0, %quantize_per_tensor_19_1, %quantize_per_tensor_19_2, %quantize_per_tensor_19_3) : (!torch.vtensor<[3,8],f32>, !torch.float, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],!torch.qint8>)
  %quantize_per_tensor_19_result_1_0 = torch.operator "torch.aten.int_repr"(%quantize_per_tensor_19_result_0_0) : (!torch.vtensor<[3,8],!torch.qint8>) -> (!torch.vtensor<[3,8],si8>)
  return %quantize_per_tensor_19_result_1_0 : !torch.vtensor<[3,8],si8>
}

func.func @quantize_per_tensor_20(%quantize_per_tensor_20_0: !torch.vtensor<[3,8],f32>) -> (!torch.vtensor<[3,8],ui8>) {
  %quantize_per_tensor_20_1 = torch.constant.float 0.5
  %quantize_per_tensor_20_2 = torch.constant.int 3
  %quantize_per_tensor_20_3 = torch.constant.int 13
  %quantize_per_tensor_20_result_0_0 = torch.operator "torch.aten.quantize_per_tensor"(%quantize_per_tensor_20_0, %quantize_per_tensor_20_1, %quantize_per_tensor_20_2, %quantize_per_tensor_20_3) : (!torch.vtensor<[3,8],f32>, !torch.float, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],!torch.quint8>)
  %quantize_per_tensor_20_result_1_0 = torch.operator "torch.aten.int_repr"(%quantize_per_tensor_20_result_0_0) : (!torch.vtensor<[3,8],!torch.quint8>) -> (!torch.vtensor<[3,8],ui8>)
  return %quantize_per_tensor_20_result_1_0 : !torch.vtensor<[3,8],ui8>
}

func.func @quantize_per_tensor_21(%quantize_per_tensor_21_0: !torch.vtensor<[3,8],f32>) -> (!torch.vtensor<[3,8],si32>) {
  %quantize_per_tensor_21_1 = torch.constant.float 0.5
  %quantize_per_tensor_21_2 = torch.constant.int 3
  %quantize_per_tensor_21_3 = torch.constant.int 14
  %quantize_per_tensor_21_result_0_0 = torch.operator "torch.aten.quantize_per_tensor"(%quantize_per_tensor_21_0, %quantize_per_tensor_21_1, %quantize_per_tensor_21_2, %quantize_per_tensor_21_3) : (!torch.vtensor<[3,8],f32>, !torch.float, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],!torch.qint32>)
  %quantize_per_tensor_21_result_1_0 = torch.operator "torch.aten.int_repr"(%quantize_per_tensor_21_result_0_0) : (!torch.vtensor<[3,8],!torch.qint32>) -> (!torch.vtensor<[3,8],si32>)
  return %quantize_per_tensor_21_result_1_0 : !torch.vtensor<[3,8],si32>
}

func.func @quantize_per_channel_22(%quantize_per_channel_22_0: !torch.vtensor<[3,8],f32>, %quantize_per_channel_22_1: !torch.vtensor<[3],f32>, %quantize_per_channel_22_2: !torch.vtensor<[3],si64>) -> (!torch.vtensor<[3,8],si8>) {
  %quantize_per_channel_22_3 = torch.constant.int 0
  %quantize_per_channel_22_4 = torch.constant.int 12
  %quantize_per_channel_22_result_0_0 = torch.operator "torch.aten.quantize_per_channel"(%quantize_per_channel_22_0, %quantize_per_channel_22_1, %quantize_per_channel_22_2, %quantize_per_channel_22_3, %quantize_per_channel_22_4) : (!torch.vtensor<[3,8],f32>, !torch.vtensor<[3],f32>, !torch.vtensor<[3],si64>, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],!torch.qint8>)
  %quantize_per_channel_22_result_1_0 = torch.operator "torch.aten.int_repr"(%quantize_per_channel_22_result_0_0) : (!torch.vtensor<[3,8],!torch.qint8>) -> (!torch.vtensor<[3,8],si8>)
  return %quantize_per_channel_22_result_1_0 : !torch.vtensor<[3,8],si8>
}

func.func @quantize_per_tensor_23(%quantize_per_tensor_23_0: !torch.vtensor<[3,8],f32>) -> (!torch.vtensor<[3,8],f32>) {
  %quantize_per_tensor_23_1 = torch.constant.float 0.5
  %quantize_per_tensor_23_2 = torch.constant.int 3
  %quantize_per_tensor_23_3 = torch.constant.int 12
  %quantize_per_tensor_23_result_0_0 = torch.operator "torch.aten.quantize_per_tensor"(%quantize_per_tensor_23_0, %quantize_per_tensor_23_1, %quantize_per_tensor_23_2, %quantize_per_tensor_23_3) : (!torch.vtensor<[3,8],f32>, !torch.float, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],!torch.qint8>)
  %quantize_per_tensor_23_result_1_0 = torch.operator "torch.aten.dequantize.self"(%quantize_per_tensor_23_result_0_0) : (!torch.vtensor<[3,8],!torch.qint8>) -> (!torch.vtensor<[3,8],f32>)
  return %quantize_per_tensor_23_result_1_0 : !torch.vtensor<[3,8],f32>
}

func.func @quantize_per_tensor_24(%quantize_per_tensor_24_0: !torch.vtensor<[3,8],f32>) -> (!torch.vtensor<[3,8],f32>) {
  %quantize_per_tensor_24_1 = torch.constant.float 0.5
  %quantize_per_tensor_24_2 = torch.constant.int 3
  %quantize_per_tensor_24_3 = torch.constant.int 13
  %quantize_per_tensor_24_result_0_0 = torch.operator "torch.aten.quantize_per_tensor"(%quantize_per_tensor_24_0, %quantize_per_tensor_24_1, %quantize_per_tensor_24_2, %quantize_per_tensor_24_3) : (!torch.vtensor<[3,8],f32>, !torch.float, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],!torch.quint8>)
  %quantize_per_tensor_24_result_1_0 = torch.operator "torch.aten.dequantize.self"(%quantize_per_tensor_24_result_0_0) : (!torch.vtensor<[3,8],!torch.quint8>) -> (!torch.vtensor<[3,8],f32>)
  return %quantize_per_tensor_24_result_1_0 : !torch.vtensor<[3,8],f32>
}

func.func @quantize_per_tensor_25(%quantize_per_tensor_25_0: !torch.vtensor<[3,8],f32>) -> (!torch.vtensor<[3,8],f32>) {
  %quantize_per_tensor_25_1 = torch.constant.float 0.5
  %quantize_per_tensor_25_2 = torch.constant.int 3
  %quantize_per_tensor_25_3 = torch.constant.int 14
  %quantize_per_tensor_25_result_0_0 = torch.operator "torch.aten.quantize_per_tensor"(%quantize_per_tensor_25_0, %quantize_per_tensor_25_1, %quantize_per_tensor_25_2, %quantize_per_tensor_25_3) : (!torch.vtensor<[3,8],f32>, !torch.float, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],!torch.qint32>)
  %quantize_per_tensor_25_result_1_0 = torch.operator "torch.aten.dequantize.self"(%quantize_per_tensor_25_result_0_0) : (!torch.vtensor<[3,8],!torch.qint32>) -> (!torch.vtensor<[3,8],f32>)
  return %quantize_per_tensor_25_result_1_0 : !torch.vtensor<[3,8],f32>
}

func.func @quantize_per_channel_26(%quantize_per_channel_26_0: !torch.vtensor<[3,8],f32>, %quantize_per_channel_26_1: !torch.vtensor<[3],f32>, %quantize_per_channel_26_2: !torch.vtensor<[3],si64>) -> (!torch.vtensor<[3,8],f32>) {
  %quantize_per_channel_26_3 = torch.constant.int 0
  %quantize_per_channel_26_4 = torch.constant.int 12
  %quantize_per_channel_26_result_0_0 = torch.operator "torch.aten.quantize_per_channel"(%quantize_per_channel_26_0, %quantize_per_channel_26_1, %quantize_per_channel_26_2, %quantize_per_channel_26_3, %quantize_per_channel_26_4) : (!torch.vtensor<[3,8],f32>, !torch.vtensor<[3],f32>, !torch.vtensor<[3],si64>, !torch.int, !torch.int) -> (!torch.vtensor<[3,8],!torch.qint8>)
  %quantize_per_channel_26_result_1_0 = torch.operator "torch.aten.dequantize.self"(%quantize_per_channel_26_result_0_0) : (!torch.vtensor<[3,8],!torch.qint8>) -> (!torch.vtensor<[3,8],f32>)
  return %quantize_per_channel_26_result_1_0 : !torch.vtensor<[3,8],f32>
}

func.func @quantize_per_tensor_27(%quantize_per_tensor_27_0: !torch.vtensor<[3,8],f32>, %quantize_per_tensor_27_1: !torch.vtensor<[],f32>, %quantize_per_tensor_27_2: !torch.vtensor<[],si64>) -> (!torch.vtensor<[3,8],si8>) {
  %quantize_per_tensor_27_3 = torch.constant.int 12
  %quantize_per_tensor_27_result_0_0 = torch.operator "torch.aten.quantize_per_tensor.tensor_qparams"(%quantize_per_tensor_27_0, %quantize_per_tensor_27_1, %quantize_per_tensor_27_2, %quantize_per_tensor_27_3) : (!torch.vtensor<[3,8],f32>, !torch.vtensor<[],f32>, !torch.vtensor<[],si64>, !torch.int) -> (!torch.vtensor<[3,8],!torch.qint8>)
  %quantize_per_tensor_27_result_1_0 = torch.operator "torch.aten.int_repr"(%quantize_per_tensor_27_result_0_0) : (!torch.vtensor<[3,8],!torch.qint8>) -> (!torch.vtensor<[3,8],si8>)
  return %quantize_per_tensor_27_result_1_0 : !torch.vtensor<[3,8],si8>
}

func.func @_make_per_tensor_quantized_tensor_28(%_make_per_tensor_quantized_tensor_28_0: !torch.vtensor<[3,8],si8>) -> (!torch.vtensor<[3,8],f32>) {
  %_make_per_tensor_quantized_tensor_28_1 = torch.constant.float 0.031
  %_make_per_tensor_quantized_tensor_28_2 = torch.constant.int -100
  %_make_per_tensor_quantized_tensor_28_result_0_0 = torch.operator "torch.aten._make_per_tensor_quantized_tensor"(%_make_per_tensor_quantized_tensor_28_0, %_make_per_tensor_quantized_tensor_28_1, %_make_per_tensor_quantized_tensor_28_2) : (!torch.vtensor<[3,8],si8>, !torch.float, !torch.int) -> (!torch.vtensor<[3,8],!torch.qint8>)
  %_make_per_tensor_quantized_tensor_28_result_1_0 = torch.operator "torch.aten.dequantize.self"(%_make_per_tensor_quantized_tensor_28_result_0_0) : (!torch.vtensor<[3,8],!torch.qint8>) -> (!torch.vtensor<[3,8],f32>)
  return %_make_per_tensor_quantized_tensor_28_result_1_0 : !torch.vtensor<[3,8],f32>
}

func.func @_make_per_channel_quantized_tensor_29(%_make_per_channel_quantized_tensor_29_0: !torch.vtensor<[3,8],si8>, %_make_per_channel_quantized_tensor_29_1: !torch.vtensor<[3],f64>, %_make_per_channel_quantized_tensor_29_2: !torch.vtensor<[3],si64>) -> (!torch.vtensor<[3,8],f32>) {
  %_make_per_channel_quantized_tensor_29_3 = torch.constant.int 0
  %_make_per_channel_quantized_tensor_29_result_0_0 = torch.operator "torch.aten._make_per_channel_quantized_tensor"(%_make_per_channel_quantized_tensor_29_0, %_make_per_channel_quantized_tensor_29_1, %_make_per_channel_quantized_tensor_29_2, %_make_per_channel_quantized_tensor_29_3) : (!torch.vtensor<[3,8],si8>, !torch.vtensor<[3],f64>, !torch.vtensor<[3],si64>, !torch.int) -> (!torch.vtensor<[3,8],!torch.qint8>)
  %_make_per_channel_quantized_tensor_29_result_1_0 = torch.operator "torch.aten.dequantize.self"(%_make_per_channel_quantized_tensor_29_result_0_0) : (!torch.vtensor<[3,8],!torch.qint8>) -> (!torch.vtensor<[3,8],f32>)
  return %_make_per_channel_quantized_tensor_29_result_1_0 : !torch.vtensor<[3,8],f32>
}
