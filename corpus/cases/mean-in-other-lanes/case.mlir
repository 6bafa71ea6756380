module {
  func.func @"main"(%x0: !torch.vtensor<[853],f32>) -> (!torch.vtensor<[],f32>) {
    %c0 = torch.constant.none
    %y0 = torch.aten.mean %x0, %c0 : !torch.vtensor<[853],f32>, !torch.none -> !torch.vtensor<[],f32>
    return %y0 : !torch.vtensor<[],f32>
  }
}
