func.func @main(%x0: !torch.vtensor<[1,2],f32>) -> (!torch.vtensor<[1,1],f32>, !torch.vtensor<[1,2],f32>) {
  %int1 = torch.constant.int 1
  %c1 = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %true = torch.constant.bool true
  %y0 = torch.aten.amax %x0, %c1, %true : !torch.vtensor<[1,2],f32>, !torch.list<int>, !torch.bool -> !torch.vtensor<[1,1],f32>
  %y1 = torch.aten.sub.Tensor %x0, %y0, %int1 : !torch.vtensor<[1,2],f32>, !torch.vtensor<[1,1],f32>, !torch.int -> !torch.vtensor<[1,2],f32>
  %y2 = torch.aten.exp %y1 : !torch.vtensor<[1,2],f32> -> !torch.vtensor<[1,2],f32>
  %none = torch.constant.none
  %y3 = torch.aten.sum.dim_IntList %y2, %c1, %true, %none : !torch.vtensor<[1,2],f32>, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor<[1,1],f32>
  %y4 = torch.aten.log %y3 : !torch.vtensor<[1,1],f32> -> !torch.vtensor<[1,1],f32>
  %y5 = torch.aten.add.Tensor %y4, %y0, %int1 : !torch.vtensor<[1,1],f32>, !torch.vtensor<[1,1],f32>, !torch.int -> !torch.vtensor<[1,1],f32>
  %y6 = torch.aten.softmax.int %x0, %int1, %none : !torch.vtensor<[1,2],f32>, !torch.int, !torch.none -> !torch.vtensor<[1,2],f32>
  return %y5, %y6 : !torch.vtensor<[1,1],f32>, !torch.vtensor<[1,2],f32>
}
