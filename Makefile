# Needs only Rust and make: skewer fetches the servers and clients itself.
SKEWER = cargo run --locked --quiet --
VERSIONS = 1.29..1.34

K8S = 1.33 1.34
ON_KIND = --backend kind --node-image 'skewer-node:{minor}'
FOUNDING = $(addprefix scenarios/,ssa-version-bump helm-controller-race aggregated-openapi-corruption cross-contract-move helm-capabilities/scenario.yaml)

.PHONY: bench run test node-image test-kind test-versions test-install lint starter

## Replay the reports. Pass flags with ARGS="--k8s all".
run:
	cargo run --locked -- run $(ARGS)

## Unit tests, the binary end to end, and every scenario on the newest minor.
test:
	$(SKEWER) fetch scenarios harness/tests/language
	cargo test --locked

## The scenarios that have more than one snapshot, on every minor.
test-versions:
	$(SKEWER) run --k8s $(VERSIONS) $$(ls snapshots | sed -n 's|^\(.*\)@.*snap$$|scenarios/\1|p' | uniq -d)

## Assemble skewer-node:MINOR for each minor in K8S. It needs root, debootstrap and Docker.
node-image:
	cargo build --locked
	ci/node-image/build "$${CARGO_TARGET_DIR:-target}/debug/skewer" $(K8S)

## The founding reports and the language's own scenarios on kind, against the same snapshots.
test-kind: node-image
	$(SKEWER) run $(ON_KIND) $(FOUNDING)
	ci/no-leftovers
	$(SKEWER) run $(ON_KIND) harness/tests/language harness/tests/kind --snapshots harness/tests/language/snapshots
	ci/no-leftovers
	cargo test --locked --test cli -- --ignored
	ci/no-leftovers

## Install outside the checkout, from git and from the package, and try each as a new user.
test-install:
	ci/install-check

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings

## Record the snapshot that `skewer init` writes.
starter:
	$(SKEWER) run harness/starter --snapshots harness/starter --k8s $(VERSIONS) --update

## The proxy's cost, and a race's orders per second.
bench:
	cargo bench --locked --bench proxy --bench race
