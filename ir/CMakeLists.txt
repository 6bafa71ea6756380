find_package(Boost REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

difftest_library(ir
  PRIVATE Boost::headers nlohmann_json::nlohmann_json ZLIB::ZLIB
  TEST rapidcheck)
