module {
  func.func @"main"(%x0: !torch.vtensor<[],f32>, %x1: !torch.vtensor<[],f32>) -> (!torch.vtensor<[],f32>) {
    %c0 = torch.constant.int 2
    %y0 = torch.aten.sub.Tensor %x0, %x1, %c0 : !torch.vtensor<[],f32>, !torch.vtensor<[],f32>, !torch.int -> !torch.vtensor<[],f32>
    return %y0 : !torch.vtensor<[],f32>
  }
}
