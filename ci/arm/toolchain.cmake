# Cross-builds for aarch64 with what ci/arm/test has installed, and runs the tests under qemu-user.
get_filename_component(root ${CMAKE_CURRENT_LIST_DIR}/../.. ABSOLUTE)
set(tools ${root}/.cache/arm-env)
set(debian ${root}/.cache/arm-debian/usr)

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER ${tools}/bin/aarch64-conda-linux-gnu-g++)
set(CMAKE_CXX_COMPILER_LAUNCHER ${root}/.env/bin/ccache sloppiness=pch_defines,time_macros)
set(CMAKE_CROSSCOMPILING_EMULATOR ${tools}/bin/qemu-execve-aarch64 -L ${tools}/aarch64-conda-linux-gnu/sysroot)
file(GLOB runtime ${tools}/lib/gcc/aarch64-conda-linux-gnu/*.*)
set(CMAKE_BUILD_RPATH ${runtime} ${debian}/lib/aarch64-linux-gnu ${debian}/../lib/aarch64-linux-gnu)
# So that this path serves the libraries' own needs too, which may be of a newer glibc.
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,--disable-new-dtags,--allow-shlib-undefined)
# Every server, phone and Mac has the crypto extension, without which Highway has a lesser NEON.
set(CMAKE_CXX_FLAGS_INIT
  "-march=armv8-a+crypto -fpch-preprocess -Wno-psabi -isystem ${debian}/include/aarch64-linux-gnu")

set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
set(CMAKE_FIND_ROOT_PATH ${debian}/..)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
list(APPEND CMAKE_FIND_ROOT_PATH ${CMAKE_CURRENT_LIST_DIR})
set(hwy_DIR ${CMAKE_CURRENT_LIST_DIR})
