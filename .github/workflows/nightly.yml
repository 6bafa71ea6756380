# New cases every night. What this finds is an old bug, and holds up no commit.
name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      seed:
        description: The seed, if not today's date

permissions:
  contents: read

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/build
      - run: ./difftest gate --seed "${SEED:-$(date -u +%Y%m%d)}" --cases 2000000
        env:
          SEED: ${{ inputs.seed }}
      - uses: ./.github/actions/publish
        if: ${{ !cancelled() }}

  parsers:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/build
      - run: ci/onnx-node-tests # Their models are the seeds for ONNX's reader.
      - run: ci/fuzz-parsers 300
      - uses: actions/upload-artifact@v4
        if: ${{ failure() }}
        with:
          name: parsers
          path: |
            build/libfuzzer/*/log
            build/libfuzzer/*/*-*
