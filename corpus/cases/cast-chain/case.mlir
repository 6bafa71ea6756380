func.func @main(%x0: !torch.vtensor<[4],f32>) -> (!torch.vtensor<[4],i1>) {
  %int3 = torch.constant.int 3
  %false = torch.constant.bool false
  %none = torch.constant.none
  %y0 = torch.aten.to.dtype %x0, %int3, %false, %false, %none : !torch.vtensor<[4],f32>, !torch.int, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor<[4],si32>
  %int11 = torch.constant.int 11
  %y1 = torch.aten.to.dtype %y0, %int11, %false, %false, %none : !torch.vtensor<[4],si32>, !torch.int, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor<[4],i1>
  return %y1 : !torch.vtensor<[4],i1>
}
