func.func @main(%x0: !torch.vtensor<[1,2],f32>) -> (!torch.vtensor<[1],f32>) {
  %int1 = torch.constant.int 1
  %list0 = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %y0 = torch.aten.logsumexp %x0, %list0, %false : !torch.vtensor<[1,2],f32>, !torch.list<int>, !torch.bool -> !torch.vtensor<[1],f32>
  return %y0 : !torch.vtensor<[1],f32>
}
