module {
  func.func @"main"(%x0: !torch.vtensor<[1,1816],f32>, %x1: !torch.vtensor<[1816,4],f32>) -> (!torch.vtensor<[1,4],f32>) {
    %c0 = torch.constant.float 0.5
    %c1 = torch.constant.int 0
    %y0 = torch.aten._make_per_tensor_quantized_tensor %x0, %c0, %c1 : !torch.vtensor<[1,1816],f32>, !torch.float, !torch.int -> !torch.vtensor<[1,1816],!torch.qfp32>
    %c2 = torch.constant.float 0.125
    %c3 = torch.constant.int 0
    %y1 = torch.aten._make_per_tensor_quantized_tensor %x1, %c2, %c3 : !torch.vtensor<[1816,4],f32>, !torch.float, !torch.int -> !torch.vtensor<[1816,4],!torch.qfp32>
    %y2 = torch.aten.mm %y0, %y1 : !torch.vtensor<[1,1816],!torch.qfp32>, !torch.vtensor<[1816,4],!torch.qfp32> -> !torch.vtensor<[1,4],f32>
    return %y2 : !torch.vtensor<[1,4],f32>
  }
}
