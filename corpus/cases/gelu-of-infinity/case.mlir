func.func @main(%x0: !torch.vtensor<[2],f32>) -> (!torch.vtensor<[2],f32>) {
  %str = torch.constant.str "none"
  %y0 = torch.aten.gelu %x0, %str : !torch.vtensor<[2],f32>, !torch.str -> !torch.vtensor<[2],f32>
  return %y0 : !torch.vtensor<[2],f32>
}
