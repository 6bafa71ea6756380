module {
  func.func @main(%x0: !torch.vtensor<[1,1,1,4],f64>) -> !torch.vtensor<[1,1,1,12],f64> {
    %one = torch.constant.int 1
    %none = torch.constant.none
    %n = torch.constant.int 12
    %size = torch.prim.ListConstruct %one, %n : (!torch.int, !torch.int) -> !torch.list<int>
    %false = torch.constant.bool false
    %s = torch.constant.float 3.00000001
    %y0 = torch.aten.upsample_bicubic2d %x0, %size, %false, %none, %s : !torch.vtensor<[1,1,1,4],f64>, !torch.list<int>, !torch.bool, !torch.none, !torch.float -> !torch.vtensor<[1,1,1,12],f64>
    return %y0 : !torch.vtensor<[1,1,1,12],f64>
  }
}
