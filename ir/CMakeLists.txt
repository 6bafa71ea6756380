find_package(Boost REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(Protobuf REQUIRED CONFIG)
find_package(ONNX REQUIRED CONFIG)
find_package(ZLIB REQUIRED)

difftest_library(ir
  PRIVATE Boost::headers nlohmann_json::nlohmann_json OpenSSL::Crypto ONNX::onnx ONNX::onnx_proto
    protobuf::libprotobuf ZLIB::ZLIB
  COLD onnx/
  TEST rapidcheck)
