func.func @main(%x0: !torch.vtensor<[1,1,1,14],f32>) -> (!torch.vtensor<[1,1,1,1],f32>) {
  %int1 = torch.constant.int 1
  %list0 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %none = torch.constant.none
  %y0 = torch.aten._upsample_nearest_exact2d %x0, %list0, %none, %none : !torch.vtensor<[1,1,1,14],f32>, !torch.list<int>, !torch.none, !torch.none -> !torch.vtensor<[1,1,1,1],f32>
  return %y0 : !torch.vtensor<[1,1,1,1],f32>
}
