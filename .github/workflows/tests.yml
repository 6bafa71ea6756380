# The tests and the linters. The gate has a workflow of its own.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.event_name == 'push' && github.sha || github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/build
      - run: ci/test
      - run: ci/onnx-node-tests
      - run: ci/sanitize

  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/build
      - name: Cache the files that clang-tidy found clean
        uses: actions/cache@v4
        with:
          path: ~/.cache/difftest/tidy
          key: tidy-${{ github.sha }}
          restore-keys: tidy-
      - run: ci/lint
