"builtin.module"() ({
  "func.func"() <{function_type = (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>, sym_name = "main"}> ({
  ^bb0(%arg0: !torch.vtensor<[2],f32>):
    %0 = "torch.constant.float"() <{value = 5.000000e-01 : f64}> : () -> !torch.float
    %1 = "torch.vtensor.literal"() {value = dense<[4.0, 8.0]> : tensor<2xf32>} : () -> !torch.vtensor<[2],f32>
    %2 = "torch.operator"(%arg0, %1, %0) <{name = "torch.aten.add.Tensor"}> : (!torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>, !torch.float) -> !torch.vtensor<[2],f32>
    "func.return"(%2) : (!torch.vtensor<[2],f32>) -> ()
  }) : () -> ()
}) : () -> ()
