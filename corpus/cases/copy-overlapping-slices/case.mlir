func.func @main(%x0: !torch.tensor<[4],f32>) -> (!torch.tensor<[4],f32>) {
  %int0 = torch.constant.int 0
  %int3 = torch.constant.int 3
  %int1 = torch.constant.int 1
  %y0 = torch.aten.slice.Tensor %x0, %int0, %int0, %int3, %int1 : !torch.tensor<[4],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.tensor<[3],f32>
  %none = torch.constant.none
  %y1 = torch.aten.clone %y0, %none : !torch.tensor<[3],f32>, !torch.none -> !torch.tensor<[3],f32>
  %int4 = torch.constant.int 4
  %y2 = torch.aten.slice.Tensor %x0, %int0, %int1, %int4, %int1 : !torch.tensor<[4],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.tensor<[3],f32>
  %false = torch.constant.bool false
  %y3 = torch.aten.copy_ %y2, %y1, %false : !torch.tensor<[3],f32>, !torch.tensor<[3],f32>, !torch.bool -> !torch.tensor<[3],f32>
  return %x0 : !torch.tensor<[4],f32>
}
