func.func @main(%x0: !torch.vtensor<[1,1],f16>) -> (!torch.vtensor<[1,1],f16>, !torch.vtensor<[0],f32>, !torch.vtensor<[0],f32>) {
  %w0 = torch.vtensor.literal(dense<1.0> : tensor<1xf32>) : !torch.vtensor<[1],f32>
  %none = torch.constant.none
  %c1 = torch.constant.float 1.000000e-01
  %c2 = torch.constant.float 0.000000e+00
  %y0, %y1, %y2 = torch.aten._native_batch_norm_legit_no_training %x0, %none, %none, %w0, %w0, %c1, %c2 : !torch.vtensor<[1,1],f16>, !torch.none, !torch.none, !torch.vtensor<[1],f32>, !torch.vtensor<[1],f32>, !torch.float, !torch.float -> !torch.vtensor<[1,1],f16>, !torch.vtensor<[0],f32>, !torch.vtensor<[0],f32>
  return %y0, %y1, %y2 : !torch.vtensor<[1,1],f16>, !torch.vtensor<[0],f32>, !torch.vtensor<[0],f32>
}
