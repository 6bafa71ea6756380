func.func @main(%x0: !torch.vtensor<[3],f32>) -> (!torch.vtensor<[3],ui8>) {
  %c0 = torch.constant.float 5.000000e-01
  %int200 = torch.constant.int 200
  %int13 = torch.constant.int 13
  %y0 = torch.aten.quantize_per_tensor %x0, %c0, %int200, %int13 : !torch.vtensor<[3],f32>, !torch.float, !torch.int, !torch.int -> !torch.vtensor<[3],!torch.quint8>
  %y1 = torch.aten.int_repr %y0 : !torch.vtensor<[3],!torch.quint8> -> !torch.vtensor<[3],ui8>
  return %y1 : !torch.vtensor<[3],ui8>
}
