func.func @main(%x0: !torch.vtensor<[1,1,1,3],f32>) -> (!torch.vtensor<[1,1,1,2],f32>) {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %c2 = torch.prim.ListConstruct %int1, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %c4 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %true = torch.constant.bool true
  %none = torch.constant.none
  %y0 = torch.aten.avg_pool2d %x0, %c2, %c2, %c4, %true, %true, %none : !torch.vtensor<[1,1,1,3],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor<[1,1,1,2],f32>
  return %y0 : !torch.vtensor<[1,1,1,2],f32>
}
