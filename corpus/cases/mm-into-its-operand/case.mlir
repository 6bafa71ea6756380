func.func @main(%x0: !torch.tensor<[2,2],f32>) -> (!torch.tensor<[2,2],f32>) {
  %y0 = torch.aten.mm %x0, %x0 : !torch.tensor<[2,2],f32>, !torch.tensor<[2,2],f32> -> !torch.tensor<[2,2],f32>
  %false = torch.constant.bool false
  %y1 = torch.aten.copy_ %x0, %y0, %false : !torch.tensor<[2,2],f32>, !torch.tensor<[2,2],f32>, !torch.bool -> !torch.tensor<[2,2],f32>
  return %y1 : !torch.tensor<[2,2],f32>
}
