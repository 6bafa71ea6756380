func.func @main(%x0: !torch.vtensor<[1,1],f32>) -> (!torch.vtensor<[],f32>) {
  %int2048 = torch.constant.int 2048
  %int1024 = torch.constant.int 1024
  %c2 = torch.prim.ListConstruct %int2048, %int1024 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %y0 = torch.aten.expand %x0, %c2, %false : !torch.vtensor<[1,1],f32>, !torch.list<int>, !torch.bool -> !torch.vtensor<[2048,1024],f32>
  %none = torch.constant.none
  %y1 = torch.aten.sum %y0, %none : !torch.vtensor<[2048,1024],f32>, !torch.none -> !torch.vtensor<[],f32>
  return %y1 : !torch.vtensor<[],f32>
}
