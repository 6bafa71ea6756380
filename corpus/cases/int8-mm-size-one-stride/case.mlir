func.func @main(%x0: !torch.vtensor<[4],si8>, %x1: !torch.vtensor<[4,2],si8>) -> (!torch.vtensor<[1,2],si32>) {
  %int3 = torch.constant.int 3
  %int4 = torch.constant.int 4
  %c2 = torch.prim.ListConstruct %int3, %int4 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %y0 = torch.aten.expand %x0, %c2, %false : !torch.vtensor<[4],si8>, !torch.list<int>, !torch.bool -> !torch.vtensor<[3,4],si8>
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %y1 = torch.aten.slice.Tensor %y0, %int0, %int0, %int1, %int1 : !torch.vtensor<[3,4],si8>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[1,4],si8>
  %c6 = torch.constant.float 1.000000e+00
  %y2 = torch.aten._make_per_tensor_quantized_tensor %y1, %c6, %int0 : !torch.vtensor<[1,4],si8>, !torch.float, !torch.int -> !torch.vtensor<[1,4],!torch.qint8>
  %y3 = torch.aten._make_per_tensor_quantized_tensor %x1, %c6, %int0 : !torch.vtensor<[4,2],si8>, !torch.float, !torch.int -> !torch.vtensor<[4,2],!torch.qint8>
  %y4 = torch.aten.mm %y2, %y3 : !torch.vtensor<[1,4],!torch.qint8>, !torch.vtensor<[4,2],!torch.qint8> -> !torch.vtensor<[1,2],si32>
  return %y4 : !torch.vtensor<[1,2],si32>
}
