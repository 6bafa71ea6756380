func.func @main(%x0: !torch.vtensor<[1,1,1,6],f32>) -> (!torch.vtensor<[1,1,1,3],f32>) {
  %int1 = torch.constant.int 1
  %c1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %int2 = torch.constant.int 2
  %c3 = torch.prim.ListConstruct %int1, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %c5 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %true = torch.constant.bool true
  %none = torch.constant.none
  %y0 = torch.aten.avg_pool2d %x0, %c1, %c3, %c5, %true, %true, %none : !torch.vtensor<[1,1,1,6],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor<[1,1,1,3],f32>
  return %y0 : !torch.vtensor<[1,1,1,3],f32>
}
