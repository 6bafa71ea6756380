module {
  func.func @"main"(%x0: !torch.vtensor<[74],f32>, %x1: !torch.vtensor<[74,2],f32>) -> (!torch.vtensor<[2],f32>) {
    %y0 = torch.aten.matmul %x0, %x1 : !torch.vtensor<[74],f32>, !torch.vtensor<[74,2],f32> -> !torch.vtensor<[2],f32>
    return %y0 : !torch.vtensor<[2],f32>
  }
}
