func.func @main(%x0: !torch.vtensor<[2],si32>, %x1: !torch.vtensor<[2],ui8>) -> (!torch.vtensor<[2],si32>) {
  %int1 = torch.constant.int 1
  %y0 = torch.aten.sub.Tensor %x0, %x1, %int1 : !torch.vtensor<[2],si32>, !torch.vtensor<[2],ui8>, !torch.int -> !torch.vtensor<[2],si32>
  return %y0 : !torch.vtensor<[2],si32>
}
