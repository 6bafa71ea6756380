name: Publish the gate's results
description: Shows the summary, uploads the reports with the store and its cases, and keeps the store.
runs:
  using: composite
  steps:
    - name: Show the summary
      shell: bash
      run: |
        if [[ -f .difftest/gate/summary.md ]]; then
          cat .difftest/gate/summary.md >>"$GITHUB_STEP_SUMMARY"
          ./difftest prune --keep 20
        fi
    - uses: actions/upload-artifact@v4
      with:
        name: difftest
        path: .difftest
        include-hidden-files: true
        if-no-files-found: ignore
    - uses: actions/cache/save@v4
      with:
        path: .difftest/results.sqlite
        key: store-${{ github.run_id }}-${{ github.run_attempt }}
