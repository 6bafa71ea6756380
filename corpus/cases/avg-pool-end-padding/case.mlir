func.func @main(%x0: !torch.vtensor<[1,1,3,1],f32>) -> (!torch.vtensor<[1,1,3,1],f32>) {
  %int3 = torch.constant.int 3
  %int1 = torch.constant.int 1
  %c2 = torch.prim.ListConstruct %int3, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %c3 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %c5 = torch.prim.ListConstruct %int1, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %true = torch.constant.bool true
  %none = torch.constant.none
  %y0 = torch.aten.avg_pool2d %x0, %c2, %c3, %c5, %false, %true, %none : !torch.vtensor<[1,1,3,1],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor<[1,1,3,1],f32>
  return %y0 : !torch.vtensor<[1,1,3,1],f32>
}
