func.func @main(%x0: !torch.vtensor<[2],f32>, %x1: !torch.vtensor<[2],f32>) -> (!torch.vtensor<[2],f32>) {
  %int3 = torch.constant.int 3
  %y0 = torch.aten.sub.Tensor %x0, %x1, %int3 : !torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>, !torch.int -> !torch.vtensor<[2],f32>
  return %y0 : !torch.vtensor<[2],f32>
}
