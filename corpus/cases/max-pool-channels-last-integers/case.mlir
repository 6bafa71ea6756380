func.func @main(%x0: !torch.vtensor<[1,2,2,2],si32>) -> (!torch.vtensor<[1,2,1,1],si32>) {
  %int0 = torch.constant.int 0
  %int3 = torch.constant.int 3
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %c4 = torch.prim.ListConstruct %int0, %int3, %int1, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %y0 = torch.aten.permute %x0, %c4 : !torch.vtensor<[1,2,2,2],si32>, !torch.list<int> -> !torch.vtensor<[1,2,2,2],si32>
  %c5 = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %c6 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %c7 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %y1 = torch.aten.max_pool2d %y0, %c5, %c5, %c6, %c7, %false : !torch.vtensor<[1,2,2,2],si32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool -> !torch.vtensor<[1,2,1,1],si32>
  return %y1 : !torch.vtensor<[1,2,1,1],si32>
}
