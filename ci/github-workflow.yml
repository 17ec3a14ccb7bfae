# Replays scenarios/ on each Kubernetes version.
# Copy it to .github/workflows/skewer.yml, and replace <owner> with the account that has skewer's repository.
name: skewer

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  replay:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        # skewer is tested on these. 1.35 to 1.37 come from the envtest archives: add them once you have
        # recorded their snapshots with `skewer run --k8s 1.35..1.37 --update`.
        k8s: ["1.29", "1.30", "1.31", "1.32", "1.33", "1.34"]
        shard: [1, 2]
        include:
          # The scenarios that pin their clusters run here, and in no other job.
          - {k8s: pinned, shard: 1}
          - {k8s: pinned, shard: 2}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: <owner>/skewer@v0.1.0
        with:
          args: >-
            run ${{ matrix.k8s == 'pinned' && '--pinned only' || format('--pinned skip --k8s {0}', matrix.k8s) }}
            --shard ${{ matrix.shard }}/2 --deny-orphans
            --junit results/junit.xml --html results/report.html --logs results/logs
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: results-${{ matrix.k8s }}-${{ matrix.shard }}
          path: results
