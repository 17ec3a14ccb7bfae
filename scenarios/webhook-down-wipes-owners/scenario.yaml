apiVersion: skewer/v1
kind: Scenario
title: A write during a conversion webhook outage erases managedFields
source: https://github.com/kubernetes/kubernetes/issues/136919
description: >
  When managers have written at two versions, tracking ownership needs the webhook even for a request
  at the storage version. The damage shows only after the outage.
symptom: >
  After the outage, apply no longer removes dropped fields, and a changed one fails with `conflict with
  "before-first-apply"`. The server's log has `[SHOULD NOT HAPPEN] failed to update managedFields`.
affects: Kubernetes 1.29 to 1.34
workaround: >
  Delete the before-first-apply entry from managedFields and apply the previous manifest again. That
  restores only the applier's own claims.
steps:
  - apply: {file: crd.yaml}
  - apply: {file: barrel.yaml, manager: deployer}
  - apply: {file: barrel-painter.yaml, manager: painter}
  - conversionWebhook: {name: converter, crd: barrels.example.com, state: down}
  - name: Reading at the storage version works
    get: {file: barrel.yaml}
  - name: Applying does not
    apply: {file: barrel.yaml, manager: deployer}
    expect: {code: 500, message: ["conversion webhook for example.com/v1, Kind=Barrel failed", connection refused]}
  - name: A label goes through with no warning, and every owner is gone
    patch: {file: barrel.yaml, merge: {metadata: {labels: {touched: "yes"}}}}
    expect: {managers: []}
  - logs: {match: "[SHOULD NOT HAPPEN] failed to update managedFields"}
    expect: {count: 1}

  - conversionWebhook: {name: converter, state: up}
  - name: After the outage, a dropped field stays
    apply: {file: barrel-no-note.yaml, manager: deployer}
    expect: {object: {spec: {note: old}}, managers: [deployer, before-first-apply]}
  - name: And a changed one conflicts
    apply: {file: barrel-resized.yaml, manager: deployer}
    expect: {code: 409, message: 'conflict with "before-first-apply" using example.com/v1: .spec.size'}
  - name: "Workaround: delete that entry"
    patch:
      file: barrel.yaml
      json:
        - {op: test, path: /metadata/managedFields/1/manager, value: before-first-apply}
        - {op: remove, path: /metadata/managedFields/1}
  - name: Claim the old manifest's fields again
    apply: {file: barrel.yaml, manager: deployer}
  - name: Now pruning works, though painter's claim is lost
    apply: {file: barrel-resized.yaml, manager: deployer}
    expect: {object: {spec: {colour: red, size: 2}}, absent: .spec.note, managers: deployer}
