func.func @main(%x0: !torch.vtensor<[2],f16>, %x1: !torch.vtensor<[2],f16>) -> (!torch.vtensor<[2],f16>) {
  %y0 = torch.aten.floor_divide %x0, %x1 : !torch.vtensor<[2],f16>, !torch.vtensor<[2],f16> -> !torch.vtensor<[2],f16>
  return %y0 : !torch.vtensor<[2],f16>
}
