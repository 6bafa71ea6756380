# A long campaign, split over a matrix of machines and merged.
name: Campaign

on:
  schedule:
    - cron: "17 4 * * 0"
  workflow_dispatch:
    inputs:
      cases:
        description: The number of cases in all
        default: "20000000"

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/build
      # Runners differ in their processors, and every one has AVX2. A finding is the merge's to report.
      - run: >
          ./difftest fuzz --seed "$GITHUB_RUN_ID" --cases "${CASES:-20000000}" --simd AVX2
          --shard "$SHARD/$SHARDS" --db "shards/$SHARD.sqlite" || (($? == 1))
        env:
          CASES: ${{ inputs.cases }}
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
      - uses: actions/upload-artifact@v4
        if: ${{ always() }}
        with:
          name: shard-${{ matrix.shard }}
          path: shards/*.sqlite* # A shard that was killed may have a journal beside its store.
          overwrite: true

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/build
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
          merge-multiple: true
      - run: ./difftest merge shards/*.sqlite --db campaign/results.sqlite --check
      - run: ./difftest report --db campaign/results.sqlite --report campaign/report.html
        if: ${{ !cancelled() }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: campaign
          path: campaign
