# rattler-build build --recipe ci/conda --channel conda-forge
package:
  name: difftest
  version: 0.1.0

source:
  path: ../..

build:
  script:
    - >-
      cmake $CMAKE_ARGS -B build/conda -G Ninja -DCMAKE_BUILD_TYPE=Release
      -DCMAKE_CXX_FLAGS_RELEASE=-O2 -DCMAKE_INSTALL_PREFIX=$PREFIX -DCMAKE_PREFIX_PATH=$PREFIX
      -DDIFFTEST_TESTS=OFF -DDIFFTEST_WERROR=OFF
    - cmake --build build/conda --parallel $CPU_COUNT
    - cmake --install build/conda

requirements:
  build:
    - gxx_linux-64 15.*
    - cmake
    - ninja
  host:
    - libtorch ==2.14.1 cpu_mkl*
    - llvm-openmp
    - onnxruntime-cpp * *cpu
    - libonnx
    - libprotobuf
    - libabseil
    - libhwy 1.4.*
    - libboost-devel
    - openssl
    - libsqlite
    - sqlitecpp
    - nlohmann_json
    - inja >=3.5
    - tomlplusplus
    - libzip
    - rapidcheck
  run:
    # The bounds are measured against this LibTorch, and not all of these pin themselves.
    - libtorch ==2.14.1 cpu_mkl*
    - ${{ pin_compatible("libonnx", upper_bound="x.x") }}
    - ${{ pin_compatible("onnxruntime-cpp", upper_bound="x.x.x") }}
    - ${{ pin_compatible("rapidcheck", exact=True) }}
    - ${{ pin_compatible("sqlitecpp", upper_bound="x.x") }}
    - ${{ pin_compatible("tomlplusplus", upper_bound="x.x") }}

tests:
  - script:
      - difftest --version
      - difftest run $PREFIX/share/difftest/models/mobilenet_v3.mlir
      - difftest run $PREFIX/share/difftest/models/mobilenet_v3.mlir --subject onnxruntime
      - difftest fuzz --cases 200

about:
  summary: Finds the op at which an inference engine and PyTorch part, and says why
  license: MIT
  license_file: LICENSE
