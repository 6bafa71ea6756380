#loc0 = loc(unknown)
module attributes {torch.debug_module_name = "Doubler"} {
  builtin.func private @double(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
    %int2 = torch.constant.int 2
    %y = torch.aten.mul.Scalar %x, %int2 : !torch.vtensor<[2],f32>, !torch.int -> !torch.vtensor<[2],f32>
    return %y : !torch.vtensor<[2],f32>
  }
  // Doubles its input three times, and negates it after the second.
  func @forward(%arg0: !torch.vtensor<[2],f32> loc(unknown)) -> (!torch.vtensor<[2],f32>, !torch.int) {
    %int1 = torch.constant.int 1 loc(#loc0)
    %int3 = torch.constant.int 3 loc(#loc1)
    %true = torch.constant.bool true
    %0:2 = torch.prim.Loop %int3, %true, init(%arg0, %int1) {
    ^bb0(%i: !torch.int, %v: !torch.vtensor<[2],f32>, %total: !torch.int):
      %y = call @double(%v) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
      %second = torch.operator "aten.eq.int"(%i, %int1) : (!torch.int, !torch.int) -> !torch.bool
      %next = torch.prim.If %second -> (!torch.vtensor<[2],f32>) {
        %negated = torch.aten.neg %y : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
        torch.prim.If.yield %negated : !torch.vtensor<[2],f32>
      } else {
        torch.prim.If.yield %y : !torch.vtensor<[2],f32>
      } loc(#loc1)
      %sum = torch.aten.add.int %total, %i : !torch.int, !torch.int -> !torch.int
      torch.prim.Loop.condition %true, iter(%next, %sum : !torch.vtensor<[2],f32>, !torch.int)
    } : (!torch.int, !torch.bool, !torch.vtensor<[2],f32>, !torch.int) -> (!torch.vtensor<[2],f32>, !torch.int)
    torch.runtime.assert %true, "never \22fails\22"
    return %0#0, %0#1 : !torch.vtensor<[2],f32>, !torch.int
  }
} loc(#loc0)
#loc1 = loc(callsite("a.py":1:2 at fused["b.py":3:4, "c"("d.py":5:6)]))
