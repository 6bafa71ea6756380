func.func @main(%x0: !torch.vtensor<[2,2],f32>) -> (!torch.vtensor<[2,2],f32>) {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %c2 = torch.prim.ListConstruct %int0, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %y0 = torch.aten.permute %x0, %c2 : !torch.vtensor<[2,2],f32>, !torch.list<int> -> !torch.vtensor<[2,2],f32>
  %w4 = torch.vtensor.literal(dense<[[1.0, 0.0], [0.0, 1.0]]> : tensor<2x2xf32>) : !torch.vtensor<[2,2],f32>
  %y1 = torch.aten.matmul %y0, %w4 : !torch.vtensor<[2,2],f32>, !torch.vtensor<[2,2],f32> -> !torch.vtensor<[2,2],f32>
  %w6 = torch.vtensor.literal(dense<[10.0, 20.0]> : tensor<2xf32>) : !torch.vtensor<[2],f32>
  %y2 = torch.aten.add.Tensor %y1, %w6, %int1 : !torch.vtensor<[2,2],f32>, !torch.vtensor<[2],f32>, !torch.int -> !torch.vtensor<[2,2],f32>
  return %y2 : !torch.vtensor<[2,2],f32>
}
