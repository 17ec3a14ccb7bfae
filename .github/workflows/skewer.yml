# Replays scenarios/ on each Kubernetes version.
# This is ci/github-workflow.yml, with an archive of this commit in place of a release.
name: skewer

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  dist:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: built
        uses: actions/cache@v6
        with:
          path: target/dist
          key: dist-${{ runner.os }}-${{ hashFiles('harness/**', 'Cargo.*', 'ci/dist') }}
      - if: steps.built.outputs.cache-hit != 'true'
        run: |
          rustup update stable
          make dist
      - uses: actions/upload-artifact@v7
        with:
          name: dist
          path: target/dist
          retention-days: 1

  replay:
    needs: dist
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
      - uses: actions/download-artifact@v8
        with:
          name: dist
          path: target/dist
      - uses: ./
        with:
          from: target/dist
          args: >-
            run ${{ matrix.k8s == 'pinned' && '--pinned only' || format('--pinned skip --k8s {0}', matrix.k8s) }}
            --shard ${{ matrix.shard }}/2 --deny-orphans
            --junit results/junit.xml --html results/report.html --logs results/logs
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: results-${{ matrix.k8s }}-${{ matrix.shard }}
          path: results
