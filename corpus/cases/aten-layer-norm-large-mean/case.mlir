func.func @main(%x0: !torch.vtensor<[1,3],f32>) -> (!torch.vtensor<[1,3],f32>) {
  %int3 = torch.constant.int 3
  %list0 = torch.prim.ListConstruct %int3 : (!torch.int) -> !torch.list<int>
  %none = torch.constant.none
  %epsilon = torch.constant.float 1.000000e-05
  %false = torch.constant.bool false
  %y0 = torch.aten.layer_norm %x0, %list0, %none, %none, %epsilon, %false : !torch.vtensor<[1,3],f32>, !torch.list<int>, !torch.none, !torch.none, !torch.float, !torch.bool -> !torch.vtensor<[1,3],f32>
  return %y0 : !torch.vtensor<[1,3],f32>
}
