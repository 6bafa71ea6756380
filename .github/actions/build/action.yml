name: Build difftest
description: Restores the environment, the compiler's cache and the store, and builds the binary.
runs:
  using: composite
  steps:
    - uses: mamba-org/setup-micromamba@v2
    - name: Cache the compiler and the libraries
      uses: actions/cache@v4
      with:
        path: .env
        key: env-${{ runner.os }}-${{ hashFiles('environment.yml') }}
    - name: Cache compiled files
      uses: actions/cache@v4
      with:
        path: ~/.cache/ccache
        key: ccache-${{ runner.os }}-${{ github.sha }}
        restore-keys: ccache-${{ runner.os }}-
    # The report's history comes from it. The workflow saves it, since it has to when it fails too.
    - name: Restore the store
      uses: actions/cache/restore@v4
      with:
        path: .difftest/results.sqlite
        key: store-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: store-
    - run: ci/build difftest
      shell: bash
