apiVersion: skewer/v1
kind: Scenario
title: Helm's idea of a release differs from what was stored
source: https://github.com/helm/helm/issues/13189
description: >
  Helm stores a release as pending-install and marks it deployed in a second write. If the answer to the
  first is lost, or the second fails, the pending record stays and acts as a lock. Every fault here is
  injected, the etcdserver texts too.
symptom: >
  A first install fails with `release: already exists`, or even prints `STATUS: deployed`. The next
  upgrade fails with `another operation (install/upgrade/rollback) is in progress`.
affects: Helm 3 and 4, on Kubernetes 1.29 to 1.34
workaround: >
  If the install failed, uninstall and install again. If it reported success, roll back to that same
  revision.
steps:
  - name: The release is stored, the answer is an error, and Helm retries
    fault: &leader-changed
      name: leader-changed
      match: &first-create {verb: create, resource: secrets, nth: 1}
      afterCommit: true
      status: 500
      message: "etcdserver: leader changed"
  - helm: {args: [install, retried, ./chart]}
    expect: &exists {exit: 1, message: "INSTALLATION FAILED: release: already exists"}
  - helm: {args: [upgrade, --install, retried, ./chart]}
    expect: &locked {exit: 1, message: another operation (install/upgrade/rollback) is in progress}
  - fault: *leader-changed
  - helm: {version: 3, args: [install, retried3, ./chart]}
    expect: *exists

  - name: The release is stored and the answer is lost
    fault: &lost {name: lost, match: *first-create, afterCommit: true, drop: true}
  - helm: {args: [install, lost, ./chart]}
    expect: &eof {exit: 1, message: ["create: failed to create", EOF]}
  - helm: {args: [upgrade, --install, lost, ./chart]}
    expect: *locked
  - name: "Fix: uninstall, and install again"
    helm: {args: [uninstall, lost]}
  - helm: {args: [install, lost, ./chart]}
  - fault: *lost
  - helm: {version: 3, args: [install, lost3, ./chart]}
    expect: *eof

  - name: The final status is never stored, and Helm reports success
    fault: &unrecorded
      name: unrecorded
      match: {verb: update, resource: secrets, nth: 1}
      status: 500
      message: "etcdserver: request timed out"
  - helm: {args: [install, shop, ./chart]}
    expect: {output: ["STATUS: deployed", failed to record the release]}
  - helm: {args: [upgrade, --install, shop, ./chart]}
    expect: *locked
  - name: "Fix: roll back to the same revision"
    helm: {args: [rollback, shop, 1]}
  - fault: *unrecorded
  - name: Helm 3 says nothing at all
    helm: {version: 3, args: [install, shop3, ./chart]}
    expect: {output: "STATUS: deployed", not: {output: failed}}
  - helm: {version: 3, args: [upgrade, --install, shop3, ./chart]}
    expect: *locked
