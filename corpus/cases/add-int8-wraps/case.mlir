func.func @main(%x0: !torch.vtensor<[3],si8>, %x1: !torch.vtensor<[3],si8>) -> (!torch.vtensor<[3],si8>) {
  %int1 = torch.constant.int 1
  %y0 = torch.aten.add.Tensor %x0, %x1, %int1 : !torch.vtensor<[3],si8>, !torch.vtensor<[3],si8>, !torch.int -> !torch.vtensor<[3],si8>
  return %y0 : !torch.vtensor<[3],si8>
}
