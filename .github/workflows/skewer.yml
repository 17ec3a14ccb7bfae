# Replays scenarios/ on each Kubernetes version. Copy it to .github/workflows/skewer.yml and set SKEWER_SOURCE.
name: skewer

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  # What `cargo install` is given. In your project: --git URL --rev COMMIT skewer
  SKEWER_SOURCE: --path harness

jobs:
  install:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - id: built
        uses: actions/cache@v4
        with:
          path: ~/skewer/bin
          key: skewer-${{ runner.os }}-${{ hashFiles('.github/workflows/skewer.yml', 'harness/**', 'Cargo.lock') }}
      - if: steps.built.outputs.cache-hit != 'true'
        run: |
          read -ra source <<<"$SKEWER_SOURCE"
          rustup update stable
          cargo +stable install --locked --root ~/skewer "${source[@]}"
      - uses: actions/upload-artifact@v4
        with:
          name: skewer
          path: ~/skewer/bin/skewer
          retention-days: 1

  replay:
    needs: install
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        # These are pinned and tested. 1.35 to 1.37 come from the envtest archives: add them once you have
        # recorded their snapshots with `skewer run --k8s 1.35..1.37 --update`.
        k8s: ["1.29", "1.30", "1.31", "1.32", "1.33", "1.34"]
        shard: [1, 2]
    env:
      K8S: ${{ matrix.k8s }}
      SHARD: ${{ matrix.shard }}/2
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: skewer
          path: ${{ runner.temp }}/bin
      - uses: actions/cache@v4
        with:
          path: ~/.cache/skewer
          key: skewer-binaries-${{ matrix.k8s }}-${{ matrix.shard }}-${{ hashFiles('skewer.yaml', 'scenarios/**') }}
          restore-keys: skewer-binaries-${{ matrix.k8s }}-
      - run: |
          chmod +x "$RUNNER_TEMP/bin/skewer"
          "$RUNNER_TEMP/bin/skewer" run --k8s "$K8S" --shard "$SHARD" --deny-orphans \
            --junit results/junit.xml --logs results/logs --summary "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: results-${{ matrix.k8s }}-${{ matrix.shard }}
          path: results
