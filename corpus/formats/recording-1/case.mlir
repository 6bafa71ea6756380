func.func @main(%a: !torch.vtensor<[2,3],f32>, %b: !torch.vtensor<[3,2],f32>) -> (!torch.vtensor<[2,2],f32>) {
  %result = torch.operator "torch.aten.mm"(%a, %b) : (!torch.vtensor<[2,3],f32>, !torch.vtensor<[3,2],f32>) -> (!torch.vtensor<[2,2],f32>) loc("kernel.py":3:0)
  return %result : !torch.vtensor<[2,2],f32>
}
