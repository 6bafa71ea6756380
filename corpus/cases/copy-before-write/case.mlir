func.func @main(%x0: !torch.tensor<[2,2],f32>, %x1: !torch.tensor<[2,2],f32>) -> (!torch.tensor<[2,2],f32>, !torch.tensor<[2,2],f32>) {
  %int0 = torch.constant.int 0
  %int2 = torch.constant.int 2
  %int1 = torch.constant.int 1
  %y0 = torch.aten.slice.Tensor %x1, %int0, %int0, %int2, %int1 : !torch.tensor<[2,2],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.tensor<[2,2],f32>
  %y1 = torch.aten.slice.Tensor %x0, %int0, %int0, %int2, %int1 : !torch.tensor<[2,2],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.tensor<[2,2],f32>
  %false = torch.constant.bool false
  %y2 = torch.aten.copy_ %y0, %y1, %false : !torch.tensor<[2,2],f32>, !torch.tensor<[2,2],f32>, !torch.bool -> !torch.tensor<[2,2],f32>
  %int10 = torch.constant.int 10
  %y3 = torch.aten.add_.Scalar %x0, %int10, %int1 : !torch.tensor<[2,2],f32>, !torch.int, !torch.int -> !torch.tensor<[2,2],f32>
  return %x1, %y3 : !torch.tensor<[2,2],f32>, !torch.tensor<[2,2],f32>
}
