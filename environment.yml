# Everything that builds, tests and lints difftest. ci/setup installs it in .env/.
name: difftest
channels: [conda-forge]
dependencies:
  - gxx_linux-64=15
  - cmake
  - ninja
  - ccache
  - mold
  - patchelf                    # for installing with bundled libraries
  - libtorch=2.14.1=cpu_mkl*    # unpinned, the solver falls back to 2.8
  - onnxruntime-cpp=1.24=*cpu   # optional: its C API's header, and a release whose bugs tests use
  - libonnx
  - libhwy=1.4
  - libboost-devel
  - openssl                     # for SHA-256
  - libsqlite
  - sqlitecpp
  - nlohmann_json
  - inja>=3.5                   # for HTML escaping
  - tomlplusplus
  - libzip
  - rapidcheck
  - gtest
  - gmock
  - benchmark
  - clang-tools=22              # the first whose clang-tidy skips system headers
  - clang=22                    # clang-tidy needs its builtin headers
  - gcovr
  - ruff=0.16
  - mypy=2.3
  - shellcheck=0.11
