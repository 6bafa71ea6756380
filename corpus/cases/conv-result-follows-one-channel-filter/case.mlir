func.func @main(%x0: !torch.tensor<[2,1,2,1],f32>, %x1: !torch.tensor<[1,1,1,3],f32>) -> (!torch.tensor<[1,2,1,2],f32>) {
  %int0 = torch.constant.int 0
  %int3 = torch.constant.int 3
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %c4 = torch.prim.ListConstruct %int0, %int3, %int1, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %y0 = torch.aten.permute %x0, %c4 : !torch.tensor<[2,1,2,1],f32>, !torch.list<int> -> !torch.tensor<[2,1,1,2],f32>
  %none = torch.constant.none
  %c6 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %c7 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %y1 = torch.aten.conv2d %x1, %y0, %none, %c6, %c7, %c6, %int1 : !torch.tensor<[1,1,1,3],f32>, !torch.tensor<[2,1,1,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.tensor<[1,2,1,2],f32>
  %int4 = torch.constant.int 4
  %c9 = torch.prim.ListConstruct %int4 : (!torch.int) -> !torch.list<int>
  %y2 = torch.aten.reshape %y1, %c9 : !torch.tensor<[1,2,1,2],f32>, !torch.list<int> -> !torch.tensor<[4],f32>
  %y3 = torch.aten.neg_ %y2 : !torch.tensor<[4],f32> -> !torch.tensor<[4],f32>
  return %y1 : !torch.tensor<[1,2,1,2],f32>
}
