#map = affine_map<()[s0] -> (s0, 2)>
module @module {
  util.global private @__auto.fc.weight = #stream.parameter.named<"model"::"fc.weight"> : tensor<2x2xf32>
  util.global private @offset {noinline} = dense_resource<torch_tensor_2_torch.float32> : tensor<2xf32>
  func.func @main(%arg0: !torch.vtensor<[?,2],f32>) -> !torch.vtensor<[?,2],f32> attributes {torch.args_schema = "[1, {\22type\22: \22}\22}]", torch.assume_strict_symbolic_shapes} {
    %0 = torch.symbolic_int "s0" {min_val = 1, max_val = 9} : !torch.int
    torch.bind_symbolic_shape %arg0, [%0], affine_map<()[s0] -> (s0, 2)> : !torch.vtensor<[?,2],f32>
    %__auto.fc.weight = util.global.load @__auto.fc.weight : tensor<2x2xf32>
    %1 = torch_c.from_builtin_tensor %__auto.fc.weight : tensor<2x2xf32> -> !torch.vtensor<[2,2],f32>
    %offset = util.global.load @offset : tensor<2xf32>
    %2 = torch_c.from_builtin_tensor %offset : tensor<2xf32> -> !torch.vtensor<[2],f32>
    %3 = torch.aten.linear %arg0, %1, %2 {note = "a -> b"} : !torch.vtensor<[?,2],f32>,
        !torch.vtensor<[2,2],f32>, !torch.vtensor<[2],f32> -> !torch.vtensor<[?,2],f32>
    return %3 : !torch.vtensor<[?,2],f32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_2_torch.float32: "0x040000000000803F000000C0"
    }
  }
#-}
