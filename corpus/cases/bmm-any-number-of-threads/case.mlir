func.func @main(%x0: !torch.vtensor<[1,1,1],f32>) -> (!torch.vtensor<[4,32,32],f32>) {
  %int4 = torch.constant.int 4
  %int32 = torch.constant.int 32
  %c2 = torch.prim.ListConstruct %int4, %int32, %int32 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %y0 = torch.aten.repeat %x0, %c2 : !torch.vtensor<[1,1,1],f32>, !torch.list<int> -> !torch.vtensor<[4,32,32],f32>
  %y1 = torch.aten.bmm %y0, %y0 : !torch.vtensor<[4,32,32],f32>, !torch.vtensor<[4,32,32],f32> -> !torch.vtensor<[4,32,32],f32>
  return %y1 : !torch.vtensor<[4,32,32],f32>
}
