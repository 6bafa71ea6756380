module {
  func.func @main(%x0: !torch.vtensor<[1,1,4],f64>) -> !torch.vtensor<[1,1,12],f64> {
    %n = torch.constant.int 12
    %size = torch.prim.ListConstruct %n : (!torch.int) -> !torch.list<int>
    %false = torch.constant.bool false
    %s = torch.constant.float 3.00000001
    %y0 = torch.aten.upsample_linear1d %x0, %size, %false, %s : !torch.vtensor<[1,1,4],f64>, !torch.list<int>, !torch.bool, !torch.float -> !torch.vtensor<[1,1,12],f64>
    return %y0 : !torch.vtensor<[1,1,12],f64>
  }
}
