find_package(inja REQUIRED)
find_package(nlohmann_json REQUIRED)

difftest_library(reports
  PRIVATE pantor::inja nlohmann_json::nlohmann_json)

# Each file of assets/ becomes a string literal, for html.cc to include.
file(GLOB assets CONFIGURE_DEPENDS assets/*)
foreach(asset IN LISTS assets)
  cmake_path(GET asset FILENAME name)
  file(READ ${asset} content)
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"asset(@content@)asset\"\n" @ONLY)
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
target_include_directories(difftest_reports PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
