func.func @main(%x0: !torch.vtensor<[3],f32>) -> (!torch.vtensor<[],f32>, !torch.vtensor<[3],f32>) {
  %int0 = torch.constant.int 0
  %c1 = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %y0 = torch.aten.amax %x0, %c1, %false : !torch.vtensor<[3],f32>, !torch.list<int>, !torch.bool -> !torch.vtensor<[],f32>
  %y1 = torch.aten.neg %x0 : !torch.vtensor<[3],f32> -> !torch.vtensor<[3],f32>
  return %y0, %y1 : !torch.vtensor<[],f32>, !torch.vtensor<[3],f32>
}
