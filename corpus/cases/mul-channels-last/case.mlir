func.func @main(%x0: !torch.vtensor<[1,1,3,2],f32>) -> (!torch.vtensor<[1,2,1,3],f32>) {
  %int0 = torch.constant.int 0
  %int3 = torch.constant.int 3
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %c4 = torch.prim.ListConstruct %int0, %int3, %int1, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %y0 = torch.aten.permute %x0, %c4 : !torch.vtensor<[1,1,3,2],f32>, !torch.list<int> -> !torch.vtensor<[1,2,1,3],f32>
  %y1 = torch.aten.mul.Scalar %y0, %int2 : !torch.vtensor<[1,2,1,3],f32>, !torch.int -> !torch.vtensor<[1,2,1,3],f32>
  return %y1 : !torch.vtensor<[1,2,1,3],f32>
}
