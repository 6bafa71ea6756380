func.func @main(%x0: !torch.vtensor<[1,1,1],si8>) -> (!torch.vtensor<[1,1,1],si8>) {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %c2 = torch.prim.ListConstruct %int1, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %c3 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %c5 = torch.prim.ListConstruct %int0, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %y0 = torch.aten.max_pool2d %x0, %c2, %c3, %c5, %c2, %false : !torch.vtensor<[1,1,1],si8>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool -> !torch.vtensor<[1,1,1],si8>
  return %y0 : !torch.vtensor<[1,1,1],si8>
}
