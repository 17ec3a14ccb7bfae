apiVersion: skewer/v1
kind: Scenario
title: A release that names a removed API cannot be upgraded, rolled back or uninstalled
source: https://github.com/helm/helm/issues/12141
description: >
  Each Helm operation first resolves the kinds in a stored manifest. When the server stops serving a
  version named there, that fails whatever the new chart says, although the object is intact.
symptom: >
  An upgrade fails with `no matches for kind "FlowSchema" in version
  "flowcontrol.apiserver.k8s.io/v1beta3"`. A rollback leaves the release `pending-rollback`, and an
  uninstall ends in `failed to delete release`.
affects: Helm 3 and 4, across an upgrade that removes an API; here Kubernetes 1.31 to 1.32
workaround: >
  Upgrade the release before the control plane, and never roll back past that revision. If it is too
  late, replace the apiVersion in the manifest inside the deployed revision's Secret.
clusters:
  main: {version: 1.31}
steps:
  - helm: {args: [install, stuck, ./chart-1]}
    expect: {warning: "v1beta3 FlowSchema is deprecated in v1.29+, unavailable in v1.32+"}
  - helm: {args: [install, gone, ./chart-1]}
  - helm: {args: [install, early, ./chart-1]}
  - name: "Workaround A: upgrade the release first"
    helm: &early {args: [upgrade, early, ./chart-2]}
  - upgrade: {to: 1.32}

  - name: The corrected chart comes too late
    helm: {args: &upgrade [upgrade, stuck, ./chart-2]}
    expect: &stuck
      exit: 1
      changed: false
      message:
        - unable to build kubernetes objects from current release manifest
        - &no-match no matches for kind "FlowSchema" in version "flowcontrol.apiserver.k8s.io/v1beta3"
  - helm: {version: 3, args: *upgrade}
    expect: *stuck
  - name: The release that moved in time upgrades
    helm: *early
    expect: {exit: 0}
  - name: But cannot go back
    helm: {args: [rollback, early, 1]}
    expect: {exit: 1, message: [from new release manifest, *no-match]}
  - helm: {args: [uninstall, gone]}
    expect: {exit: 1, message: "failed to delete release: gone"}
  - name: Both attempts left their release half-way
    helm: {args: [list]}
    expect: {output: [pending-rollback, uninstalling]}
  - kubectl: {args: [get, flowschemas, stuck, gone, -o, name]}
    expect: {exit: 0}

  - name: "Workaround B: correct the stored manifest"
    helmRelease: {name: stuck, replace: /v1beta3, with: /v1}
  - helm: {args: *upgrade}
    expect: {output: ["STATUS: deployed", "REVISION: 2"]}
