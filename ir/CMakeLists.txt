find_path(BOOST_INCLUDE_DIR boost/locale/encoding_utf.hpp REQUIRED)  # Its headers are enough.
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)  # Debian's package file would ask for its programs too.
find_library(ZIP_LIBRARY zip REQUIRED)
if(DIFFTEST_ONNX)
  find_package(Protobuf REQUIRED CONFIG)
  find_package(ONNX REQUIRED CONFIG)
  set(onnx_libraries ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
  set(left_out ir/onnx/absent)
else()
  set(left_out "ir/onnx/(exposing|functions|graph_reader|loops|microsoft|node_order|reader|schema|tensors|trial|writer)")
endif()

difftest_library(ir
  PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto ${ZIP_LIBRARY} ${onnx_libraries}
  WITHOUT ${left_out}
  COLD "case|ggml|mil|onnx")
difftest_tests(ir LINK difftest::ir rapidcheck)
target_include_directories(difftest_ir SYSTEM PRIVATE ${BOOST_INCLUDE_DIR} ${ZIP_INCLUDE_DIR})

if(DIFFTEST_TESTS)
  # Only a build without ONNX uses it. This has it linted.
  add_library(onnx_absent OBJECT EXCLUDE_FROM_ALL onnx/absent.cc)
  target_link_libraries(onnx_absent PRIVATE difftest::ir)
endif()
