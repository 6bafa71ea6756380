find_package(inja REQUIRED)
find_package(nlohmann_json REQUIRED)

difftest_library(reports
  PRIVATE pantor::inja nlohmann_json::nlohmann_json
  COLD reports)
difftest_tests(reports LINK difftest::reports)

# The files of assets/ become a list of names and string literals, for html.cc to include.
file(GLOB assets CONFIGURE_DEPENDS assets/*)
set(entries "")
foreach(asset IN LISTS assets)
  cmake_path(GET asset FILENAME name)
  file(READ ${asset} content)
  string(APPEND entries "{\"${name}\", R\"asset(${content})asset\"},\n")
endforeach()
file(CONFIGURE OUTPUT embedded/assets.inc CONTENT "@entries@" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
target_include_directories(difftest_reports PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
