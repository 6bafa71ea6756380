// ATen's products and attention at the sizes of real layers.
func.func @main(%a: !torch.vtensor<[512,512],f32>, %b: !torch.vtensor<[512,512],f32>, %bias: !torch.vtensor<[512],f32>, %x: !torch.vtensor<[2,259,300],f32>, %w: !torch.vtensor<[2,300,513],f32>, %query: !torch.vtensor<[1,2,3,64],f32>, %key: !torch.vtensor<[1,2,4101,64],f32>, %value: !torch.vtensor<[1,2,4101,64],f32>) -> (!torch.vtensor<[512,512],f32>, !torch.vtensor<[512,512],f32>, !torch.vtensor<[512,512],f32>, !torch.vtensor<[512,512],f32>, !torch.vtensor<[2,259,513],f32>, !torch.vtensor<[1,2,3,64],f32>) {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %one = torch.constant.int 1
  %zero = torch.constant.float 0.0
  %mm = torch.aten.mm %a, %b : !torch.vtensor<[512,512],f32>, !torch.vtensor<[512,512],f32> -> !torch.vtensor<[512,512],f32>
  %matmul = torch.aten.matmul %b, %a : !torch.vtensor<[512,512],f32>, !torch.vtensor<[512,512],f32> -> !torch.vtensor<[512,512],f32>
  %linear = torch.aten.linear %a, %b, %bias : !torch.vtensor<[512,512],f32>, !torch.vtensor<[512,512],f32>, !torch.vtensor<[512],f32> -> !torch.vtensor<[512,512],f32>
  %addmm = torch.aten.addmm %bias, %a, %a, %one, %one : !torch.vtensor<[512],f32>, !torch.vtensor<[512,512],f32>, !torch.vtensor<[512,512],f32>, !torch.int, !torch.int -> !torch.vtensor<[512,512],f32>
  %bmm = torch.aten.bmm %x, %w : !torch.vtensor<[2,259,300],f32>, !torch.vtensor<[2,300,513],f32> -> !torch.vtensor<[2,259,513],f32>
  %attention = torch.aten.scaled_dot_product_attention %query, %key, %value, %none, %zero, %false, %none, %false : !torch.vtensor<[1,2,3,64],f32>, !torch.vtensor<[1,2,4101,64],f32>, !torch.vtensor<[1,2,4101,64],f32>, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[1,2,3,64],f32>
  return %mm, %matmul, %linear, %addmm, %bmm, %attention : !torch.vtensor<[512,512],f32>, !torch.vtensor<[512,512],f32>, !torch.vtensor<[512,512],f32>, !torch.vtensor<[512,512],f32>, !torch.vtensor<[2,259,513],f32>, !torch.vtensor<[1,2,3,64],f32>
}
