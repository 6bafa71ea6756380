func.func @main(%x0: !torch.vtensor<[2,2],f32>) -> (!torch.vtensor<[2,2],f32>) {
  %int-1 = torch.constant.int -1
  %c1 = torch.prim.ListConstruct %int-1 : (!torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %none = torch.constant.none
  %y0 = torch.aten.mean.dim %x0, %c1, %false, %none : !torch.vtensor<[2,2],f32>, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor<[2],f32>
  %int1 = torch.constant.int 1
  %y1 = torch.aten.sub.Tensor %x0, %y0, %int1 : !torch.vtensor<[2,2],f32>, !torch.vtensor<[2],f32>, !torch.int -> !torch.vtensor<[2,2],f32>
  %int2 = torch.constant.int 2
  %y2 = torch.aten.pow.Tensor_Scalar %y1, %int2 : !torch.vtensor<[2,2],f32>, !torch.int -> !torch.vtensor<[2,2],f32>
  %y3 = torch.aten.mean.dim %y2, %c1, %false, %none : !torch.vtensor<[2,2],f32>, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor<[2],f32>
  %c6 = torch.constant.float 1.000000e-05
  %y4 = torch.aten.add.Scalar %y3, %c6, %int1 : !torch.vtensor<[2],f32>, !torch.float, !torch.int -> !torch.vtensor<[2],f32>
  %y5 = torch.aten.sqrt %y4 : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
  %y6 = torch.aten.div.Tensor %y1, %y5 : !torch.vtensor<[2,2],f32>, !torch.vtensor<[2],f32> -> !torch.vtensor<[2,2],f32>
  %w14 = torch.vtensor.literal(dense<1.0> : tensor<2xf32>) : !torch.vtensor<[2],f32>
  %y7 = torch.aten.mul.Tensor %y6, %w14 : !torch.vtensor<[2,2],f32>, !torch.vtensor<[2],f32> -> !torch.vtensor<[2,2],f32>
  %w16 = torch.vtensor.literal(dense<0.0> : tensor<2xf32>) : !torch.vtensor<[2],f32>
  %y8 = torch.aten.add.Tensor %y7, %w16, %int1 : !torch.vtensor<[2,2],f32>, !torch.vtensor<[2],f32>, !torch.int -> !torch.vtensor<[2,2],f32>
  return %y8 : !torch.vtensor<[2,2],f32>
}
