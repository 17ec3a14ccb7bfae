# Needs only Rust and make: skewer fetches the servers and clients itself.
SKEWER = cargo run --locked --quiet --
VERSIONS = 1.29..1.34

.PHONY: run test test-versions test-install lint starter

## Replay the reports. Pass flags with ARGS="--k8s all".
run:
	cargo run --locked -- run $(ARGS)

## Unit tests, the binary end to end, and every scenario on the newest minor.
test:
	$(SKEWER) fetch scenarios harness/tests/language
	cargo test --locked

## Every scenario on every minor that has snapshots.
test-versions:
	$(SKEWER) run --k8s $(VERSIONS)

## Install outside the checkout, from git and from the package, and try each as a new user.
test-install:
	ci/install-check

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings

## Record the snapshot that `skewer init` writes.
starter:
	$(SKEWER) run harness/starter --snapshots harness/starter --k8s $(VERSIONS) --update
