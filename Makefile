# Needs only Rust and make: skewer fetches the servers and clients itself.
SKEWER = cargo run --locked --quiet --
# The first build takes minutes, so `make run` shows its progress.
SKEWER_ALOUD = $(filter-out --quiet,$(SKEWER))
RELEASE = "$${CARGO_TARGET_DIR:-target}/release/skewer"
VERSIONS = 1.29..1.34
# skewer in the example's folder, with the example on the PATH.
IN_EXAMPLE = bin=$$(realpath "$${CARGO_TARGET_DIR:-target}/debug") && cd harness/examples/operator && PATH="$$bin/examples:$$PATH" "$$bin/skewer"

K8S = 1.33 1.34
ON_KIND = --backend kind --node-image 'skewer-node:{minor}'
KIND_SCENARIOS = $(addprefix scenarios/,ssa-version-bump helm-controller-race aggregated-openapi-corruption cross-contract-move helm-capabilities/scenario.yaml etcd-quota-full etcd-restore-rewinds)

.PHONY: bench run dist test test-example test-sweeps node-image test-kind test-kind-all test-versions test-versions-all test-action test-install test-library soak lint starter catalogue

## Replay the reports. Pass flags with ARGS="--k8s 1.29..1.34".
run:
	$(SKEWER_ALOUD) run $(ARGS)

## A release archive for this machine and its checksum, in target/dist.
dist:
	cargo build --locked --release
	ci/dist $(RELEASE) "$${CARGO_TARGET_DIR:-target}/dist"

## Unit tests, the binary end to end, and every scenario on the newest minor.
test:
	$(SKEWER) fetch scenarios harness/tests/language
	cargo test --locked
	$(SKEWER) clean

## The example operator's scenarios. Pass flags with ARGS="--repeat 20".
test-example:
	cargo build --locked --bins --examples
	$(IN_EXAMPLE) run --deny-orphans $(ARGS)

## Sweeps of the example operator, of the bugs planted in it, and of its chart. They mostly wait.
test-sweeps:
	cargo build --locked --bins --examples
	$(IN_EXAMPLE) run sweeps --snapshots sweeps/snapshots --deny-orphans --jobs 4 $(ARGS)

## The scenarios that differ by version: each of their older snapshots, on one minor.
test-versions:
	ci/versions last $(SKEWER)

## The same on every minor that a snapshot stands for.
test-versions-all:
	ci/versions every $(SKEWER)

## Assemble skewer-node:MINOR for each minor in K8S. It needs root, debootstrap and Docker.
node-image:
	cargo build --locked --bins --examples
	ci/node-image/build "$${CARGO_TARGET_DIR:-target}/debug/skewer" $(K8S)

## Seven of the reports and the language's own scenarios on kind, against the same snapshots.
test-kind: node-image
	$(SKEWER) run $(ON_KIND) $(KIND_SCENARIOS)
	ci/no-leftovers
	$(SKEWER) run $(ON_KIND) harness/tests/language harness/tests/kind --snapshots harness/tests/language/snapshots
	ci/no-leftovers
	$(IN_EXAMPLE) run $(ON_KIND) scenarios/upgrade.scenario.yaml
	cargo test --locked --test cli -- --ignored
	ci/no-leftovers

## The whole catalogue on kind. Its upgrades need more node images.
test-kind-all: K8S = 1.24 1.25 1.30 1.31 1.32 1.33 1.34
test-kind-all: node-image
	$(SKEWER) run $(ON_KIND)
	ci/no-leftovers

## ROUNDS shuffled runs of the catalogue, and then one without reuse.
ROUNDS = 30
soak:
	cargo build --locked --release
	ci/soak $(RELEASE) $(ROUNDS)
	$(RELEASE) run --fresh
	$(MAKE) test-example ARGS="--repeat 20"

## The GitHub Action's steps, with an archive of the debug build, and actionlint on every workflow.
test-action:
	cargo build --locked --bins --examples
	ci/test-action "$${CARGO_TARGET_DIR:-target}/debug/skewer"
	ci/lint-workflow "$${CARGO_TARGET_DIR:-target}/debug/skewer"

## Install from the archive, from git and from the package, and try each as a new user.
test-install: dist
	ci/try-archive "$${CARGO_TARGET_DIR:-target}/dist/skewer-$$(rustc --print host-tuple)-v$$(ci/crate-version).tar.gz"
	ci/install-check

## A crate outside the workspace that tests its controller through the library, on the workspace's versions.
test-library:
	cp Cargo.lock ci/library-user/Cargo.lock
	cargo test --manifest-path ci/library-user/Cargo.toml --target-dir "$${CARGO_TARGET_DIR:-target}/library-user"

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings

## Record the snapshot that `skewer init` writes.
starter:
	$(SKEWER) run harness/starter --snapshots harness/starter --k8s $(VERSIONS) --update

## Write docs/catalogue.md from the scenarios.
catalogue:
	$(SKEWER) catalogue --link-base ../ >docs/catalogue.md

## The figures in docs/performance.md. Like node-image, it needs root and Docker.
bench: K8S = 1.34
bench: node-image
	SKEWER_NODE_IMAGE='skewer-node:{minor}' cargo bench --locked --bench '*'
