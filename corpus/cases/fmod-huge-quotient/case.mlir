func.func @main(%x0: !torch.vtensor<[33],f32>, %x1: !torch.vtensor<[33],f32>) -> (!torch.vtensor<[33],f32>) {
  %y0 = torch.aten.fmod.Tensor %x0, %x1 : !torch.vtensor<[33],f32>, !torch.vtensor<[33],f32> -> !torch.vtensor<[33],f32>
  return %y0 : !torch.vtensor<[33],f32>
}
