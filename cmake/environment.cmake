# The toolchain file of the presets: the compiler and the packages of environment.yml.
# It uses an active conda environment that has them, and otherwise installs them in .env/.
get_filename_component(root ${CMAKE_CURRENT_LIST_DIR} DIRECTORY)
if(NOT EXISTS ${root}/.env AND EXISTS "$ENV{CONDA_PREFIX}/lib/cmake/hwy"
   AND EXISTS "$ENV{CONDA_PREFIX}/share/cmake/Torch")
  set(prefix $ENV{CONDA_PREFIX})
else()
  set(prefix ${root}/.env)
  execute_process(COMMAND ${root}/ci/setup COMMAND_ERROR_IS_FATAL ANY)
endif()

file(GLOB compiler ${prefix}/bin/*-conda-linux-gnu-g++)
set(CMAKE_CXX_COMPILER ${compiler})
# ccache needs these two settings to cache what uses a precompiled header.
set(CMAKE_CXX_COMPILER_LAUNCHER ${prefix}/bin/ccache sloppiness=pch_defines,time_macros)
set(CMAKE_CXX_FLAGS_INIT -fpch-preprocess)
set(CMAKE_MAKE_PROGRAM ${prefix}/bin/ninja CACHE FILEPATH "")
set(CMAKE_PREFIX_PATH ${prefix})
set(CMAKE_BUILD_RPATH ${prefix}/lib)
set(CMAKE_EXE_LINKER_FLAGS_INIT "\"-B${prefix}/bin\" -fuse-ld=mold")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
set(DIFFTEST_BUNDLE ${prefix}/lib CACHE PATH "")
