A title, with a lone ' in it
module of interest: func.mlir

func @forward(%arg0: tensor<?x2xf32>) -> tensor<?xf32> {
  %c1_i64 = constant 1 : i64
  %c0_i64 = constant 0 : i64
  %c-1_i64 = constant -1 : i64
  %cst = constant opaque<"_", "0xDEADBEEF"> : tensor<2xf32>
  %0 = numpy.create_array_from_tensor %arg0 : (tensor<?x2xf32>) -> !numpy.ndarray<*:!numpy.any_dtype>
  %1 = numpy.copy_to_tensor %0 : (!numpy.ndarray<*:!numpy.any_dtype>) -> tensor<*x!numpy.any_dtype>
  %2 = "aten.add"(%1, %cst, %c1_i64) : (tensor<*x!numpy.any_dtype>, tensor<2xf32>, i64) -> tensor<?x?xf32>
  %3 = "aten.flatten"(%0, %c0_i64, %c-1_i64) : (!numpy.ndarray<*:!numpy.any_dtype>, i64, i64) -> !numpy.ndarray<[?]:f32>
  numpy.overwrite_array %2 overwrites %0 : tensor<?x?xf32>, !numpy.ndarray<*:!numpy.any_dtype>
  %4 = numpy.copy_to_tensor %3 : (!numpy.ndarray<[?]:f32>) -> tensor<?xf32>
  return %4 : tensor<?xf32>
}
