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
