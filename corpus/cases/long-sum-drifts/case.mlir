func.func @main(%x0: !torch.vtensor<[1],f32>) -> (!torch.vtensor<[],f32>) {
  %int1048576 = torch.constant.int 1048576
  %c1 = torch.prim.ListConstruct %int1048576 : (!torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %y0 = torch.aten.expand %x0, %c1, %false : !torch.vtensor<[1],f32>, !torch.list<int>, !torch.bool -> !torch.vtensor<[1048576],f32>
  %none = torch.constant.none
  %y1 = torch.aten.sum %y0, %none : !torch.vtensor<[1048576],f32>, !torch.none -> !torch.vtensor<[],f32>
  return %y1 : !torch.vtensor<[],f32>
}
