func.func @main(%x0: !torch.vtensor<[33],f32>) -> (!torch.vtensor<[33],f32>) {
  %y0 = torch.aten.sinh %x0 : !torch.vtensor<[33],f32> -> !torch.vtensor<[33],f32>
  return %y0 : !torch.vtensor<[33],f32>
}
