apiVersion: skewer/v1
kind: Scenario
title: After a list changes from atomic to map, apply no longer removes its items
source: https://github.com/prometheus-operator/prometheus-operator/issues/5220
description: >
  Ownership of an atomic list is recorded for the whole list, not for its items. Once the CRD gives the
  list a key, the old items belong to nobody, and apply removes only what its manager owned.
symptom: >
  An item that was deleted from the manifest stays in the cluster. The apply succeeds without a warning,
  and force makes no difference.
affects: 1.29 to 1.34
workaround: After the CRD changes, apply the list with all its old items once. Remove the item in a second apply.
steps:
  - apply: {file: crd-atomic.yaml}
  - name: Apply two items while the list is atomic
    apply: &both
      manager: deployer
      manifest: &cabinet
        apiVersion: example.com/v1
        kind: Cabinet
        metadata: {name: demo}
        spec: {drawers: [{name: top}, {name: bottom}]}
    expect: {owners: {.spec.drawers: deployer}}
  - name: Leaving one out would remove it
    apply:
      manager: deployer
      manifest: &top-only {<<: *cabinet, spec: {drawers: [{name: top}]}}
      dryRun: true
    expect: &removed {object: {spec: {drawers: [{name: top}]}}}

  - name: The next release keys the list by name
    apply: {file: crd-map.yaml}
  - name: Now the item stays, with no owner
    apply: {manifest: *top-only, manager: deployer}
    expect: &kept
      warning: ""
      object: {spec: {drawers: [{name: top}, {name: bottom}]}}
      owners: {'.spec.drawers[name="top"]': deployer, '.spec.drawers[name="bottom"]': []}
  - name: Force does not help
    apply: {manifest: *top-only, manager: deployer, force: true}
    expect: *kept

  - name: "Workaround: claim both items under the new schema"
    apply: *both
    expect: {owners: {'.spec.drawers[name="bottom"]': deployer}}
  - name: Then leave one out
    apply: {manifest: *top-only, manager: deployer}
    expect: *removed
