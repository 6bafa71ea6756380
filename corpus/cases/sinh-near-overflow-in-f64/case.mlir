module {
  func.func @"main"(%x0: !torch.vtensor<[16],f64>) -> (!torch.vtensor<[16],f64>) {
    %y0 = torch.aten.sinh %x0 : !torch.vtensor<[16],f64> -> !torch.vtensor<[16],f64>
    return %y0 : !torch.vtensor<[16],f64>
  }
}
