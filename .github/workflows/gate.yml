# The same cases on every commit, so that one fails only for a bug that it brought.
name: Gate

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: gate-${{ github.event_name == 'push' && github.sha || github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/build
      - run: ./difftest gate
      - uses: ./.github/actions/publish
        if: ${{ !cancelled() }}
