apiVersion: skewer/v1
kind: Scenario
title: A killed Helm leaves the release locked
source: https://github.com/helm/helm/issues/10599
description: >
  Helm writes a pending-upgrade record before it touches objects, and treats it as a lock. A process
  that dies without running its signal handler never clears it.
symptom: >
  Each later upgrade fails with `another operation (install/upgrade/rollback) is in progress`. The
  release is half applied, and Helm 3 leaves it out of its list.
affects: Helm 3 and 4, on Kubernetes 1.29 to 1.34
workaround: >
  Roll back to the last deployed revision. Stop Helm with SIGTERM, which lets it mark the revision as
  failed.
steps:
  - helm: {args: [install, shop, ./chart]}
  - fault: &kill {name: killed, match: &second-object {verb: patch, name: shop-b, nth: 1}, signal: KILL}
  - name: Helm dies between its two objects
    helm: &upgrade {args: [upgrade, shop, ./chart, --set, mode=two]}
    expect: {exit: 137}
  - &split
    kubectl: {args: [get, configmaps, shop-a, shop-b, -o, "jsonpath={.items[*].data.mode}"]}
    expect: {output: two one}
  - helm: {args: [list]}
    expect: {output: pending-upgrade}
  - name: Helm 3 hides the release
    helm: {version: 3, args: [list]}
    expect: {not: {output: shop}}
  - helm: *upgrade
    expect: &locked {exit: 1, message: another operation (install/upgrade/rollback) is in progress}
  - helm: {version: 3, args: [upgrade, shop, ./chart, --dry-run=server]}
    expect: *locked
  - name: "Fix: roll back"
    helm: {args: [rollback, shop, 1]}

  - name: With SIGTERM instead, Helm marks the revision as failed
    fault: {name: terminated, match: *second-object, signal: TERM}
  - helm: *upgrade
    expect: {exit: 1, output: [Release shop has been cancelled., "UPGRADE FAILED: context canceled"]}
  - *split
  - name: So the next upgrade works
    helm: *upgrade
  - name: Revision 2 stays pending for ever
    helm: {args: [history, shop]}
    expect: {output: Preparing upgrade}
