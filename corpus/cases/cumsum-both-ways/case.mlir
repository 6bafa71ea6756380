func.func @main(%x0: !torch.vtensor<[3],f32>) -> (!torch.vtensor<[3],f32>, !torch.vtensor<[3],f32>) {
  %int0 = torch.constant.int 0
  %none = torch.constant.none
  %y0 = torch.aten.cumsum %x0, %int0, %none : !torch.vtensor<[3],f32>, !torch.int, !torch.none -> !torch.vtensor<[3],f32>
  %list0 = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %y1 = torch.aten.flip %x0, %list0 : !torch.vtensor<[3],f32>, !torch.list<int> -> !torch.vtensor<[3],f32>
  %y2 = torch.aten.cumsum %y1, %int0, %none : !torch.vtensor<[3],f32>, !torch.int, !torch.none -> !torch.vtensor<[3],f32>
  %list1 = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %y3 = torch.aten.flip %y2, %list1 : !torch.vtensor<[3],f32>, !torch.list<int> -> !torch.vtensor<[3],f32>
  return %y0, %y3 : !torch.vtensor<[3],f32>, !torch.vtensor<[3],f32>
}
