module {
  func.func @"main"(%x0: !torch.vtensor<[1,7],f32>, %x1: !torch.vtensor<[1,2,1],f32>) -> (!torch.vtensor<[1,2,4],f32>) {
    %c0 = torch.constant.int 1
    %c1 = torch.constant.int 4
    %c2 = torch.constant.int 3
    %y0 = torch.aten.unfold %x0, %c0, %c1, %c2 : !torch.vtensor<[1,7],f32>, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[1,2,4],f32>
    %c3 = torch.constant.int 2
    %c4 = torch.constant.int 0
    %c5 = torch.constant.int 1
    %c6 = torch.constant.int 1
    %y1 = torch.aten.slice_scatter %y0, %x1, %c3, %c4, %c5, %c6 : !torch.vtensor<[1,2,4],f32>, !torch.vtensor<[1,2,1],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[1,2,4],f32>
    return %y1 : !torch.vtensor<[1,2,4],f32>
  }
}
