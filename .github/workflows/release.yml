# Builds, tries and publishes the archives of a tag. docs/install.md says how to make a release.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: The tag is the crate's version
        run: |
          version=$(ci/crate-version)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error file=harness/Cargo.toml::the tag is $GITHUB_REF_NAME, but the crate's version is $version"
            exit 1
          fi

  build:
    needs: version
    strategy:
      matrix:
        include:
          # A binary that is built on the runner itself would need the runner's glibc.
          - {runner: ubuntu-24.04, container: "rust:1.95-bookworm"}
          - {runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm"}
          - {runner: macos-15-intel}
          - {runner: macos-15}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 90
    env:
      # That of RHEL 9, and what the etcd that skewer fetches needs anyway.
      MAX_GLIBC: "2.34"
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - if: runner.os == 'macOS'
        run: rustup default 1.95
      - run: make dist
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.runner }}
          path: target/dist
          if-no-files-found: error
          retention-days: 1

  # As a new user would: through the action, on a machine that did not build it.
  smoke-test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: dist-${{ matrix.runner }}
          path: target/dist
      - uses: ./
        with:
          from: target/dist
          args: ""
      - run: |
          cd "$(mktemp -d)"
          export SKEWER_CACHE_DIR=$PWD/.cache
          skewer init
          skewer run

  # The one job that may write runs none of the project's code.
  publish:
    needs: smoke-test
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          IS_PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: |
          sha256sum --check ./*.sha256
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes \
            --prerelease="$IS_PRERELEASE" ./*.tar.gz ./*.sha256
