func.func @main(%x0: !torch.tensor<[1,1,3,2],f32>) -> (!torch.tensor<[6],f32>) {
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %c4 = torch.prim.ListConstruct %int2, %int3, %int0, %int1 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %y0 = torch.aten.permute %x0, %c4 : !torch.tensor<[1,1,3,2],f32>, !torch.list<int> -> !torch.tensor<[3,2,1,1],f32>
  %y1 = torch.aten.transpose.int %y0, %int0, %int1 : !torch.tensor<[3,2,1,1],f32>, !torch.int, !torch.int -> !torch.tensor<[2,3,1,1],f32>
  %y2 = torch.aten.select.int %y1, %int3, %int0 : !torch.tensor<[2,3,1,1],f32>, !torch.int, !torch.int -> !torch.tensor<[2,3,1],f32>
  %w8 = torch.vtensor.literal(dense<0.0> : tensor<3xf32>) : !torch.vtensor<[3],f32>
  %w9 = torch.vtensor.literal(dense<1.0> : tensor<3xf32>) : !torch.vtensor<[3],f32>
  %none = torch.constant.none
  %false = torch.constant.bool false
  %c7 = torch.constant.float 1.000000e-01
  %c8 = torch.constant.float 0.000000e+00
  %y3 = torch.aten.batch_norm %y2, %none, %none, %w8, %w9, %false, %c7, %c8, %false : !torch.tensor<[2,3,1],f32>, !torch.none, !torch.none, !torch.vtensor<[3],f32>, !torch.vtensor<[3],f32>, !torch.bool, !torch.float, !torch.float, !torch.bool -> !torch.tensor<[2,3,1],f32>
  %int6 = torch.constant.int 6
  %c10 = torch.prim.ListConstruct %int6 : (!torch.int) -> !torch.list<int>
  %y4 = torch.aten.reshape %y3, %c10 : !torch.tensor<[2,3,1],f32>, !torch.list<int> -> !torch.tensor<[6],f32>
  %y5 = torch.aten.neg_ %y3 : !torch.tensor<[2,3,1],f32> -> !torch.tensor<[2,3,1],f32>
  return %y4 : !torch.tensor<[6],f32>
}
