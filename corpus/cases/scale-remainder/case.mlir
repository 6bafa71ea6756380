func.func @main(%x0: !torch.vtensor<[27],f32>) -> (!torch.vtensor<[27],f32>) {
  %int2 = torch.constant.int 2
  %y0 = torch.aten.mul.Scalar %x0, %int2 : !torch.vtensor<[27],f32>, !torch.int -> !torch.vtensor<[27],f32>
  return %y0 : !torch.vtensor<[27],f32>
}
