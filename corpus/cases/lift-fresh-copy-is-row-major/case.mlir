func.func @main(%x0: !torch.tensor<[2,2],f32>) -> (!torch.tensor<[2,2],f32>) {
  %y0 = torch.aten.t %x0 : !torch.tensor<[2,2],f32> -> !torch.tensor<[2,2],f32>
  %y1 = torch.aten.lift_fresh_copy %y0 : !torch.tensor<[2,2],f32> -> !torch.tensor<[2,2],f32>
  %int0 = torch.constant.int 0
  %y2 = torch.aten.contiguous %y1, %int0 : !torch.tensor<[2,2],f32>, !torch.int -> !torch.tensor<[2,2],f32>
  %y3 = torch.aten.neg_ %y2 : !torch.tensor<[2,2],f32> -> !torch.tensor<[2,2],f32>
  return %y1 : !torch.tensor<[2,2],f32>
}
