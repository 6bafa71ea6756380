func.func @main(%x0: !torch.vtensor<[2,4],si8>, %x1: !torch.vtensor<[4,2],si8>) -> (!torch.vtensor<[2,2],si32>) {
  %c0 = torch.constant.float 1.000000e+00
  %int0 = torch.constant.int 0
  %y0 = torch.aten._make_per_tensor_quantized_tensor %x0, %c0, %int0 : !torch.vtensor<[2,4],si8>, !torch.float, !torch.int -> !torch.vtensor<[2,4],!torch.qint8>
  %y1 = torch.aten._make_per_tensor_quantized_tensor %x1, %c0, %int0 : !torch.vtensor<[4,2],si8>, !torch.float, !torch.int -> !torch.vtensor<[4,2],!torch.qint8>
  %y2 = torch.aten.mm %y0, %y1 : !torch.vtensor<[2,4],!torch.qint8>, !torch.vtensor<[4,2],!torch.qint8> -> !torch.vtensor<[2,2],si32>
  return %y2 : !torch.vtensor<[2,2],si32>
}
