apiVersion: skewer/v1
kind: Scenario
title: A managedFields entry names a CRD version that was removed
source: https://github.com/kubernetes/kubernetes/issues/111937
description: >
  Every write converts the object to each version named in managedFields. A storage migration leaves
  those entries alone, so once the old version leaves the CRD, apply fails and any other write erases
  all ownership.
symptom: >
  Applying an unchanged manifest fails with `request to convert CR to an invalid group/version`,
  followed by a version that the manifest does not use.
affects: Kubernetes 1.29 to 1.34
workaround: >
  Keep the old version in the CRD with served: false, or rewrite the apiVersion of the stale
  managedFields entry with a JSON patch.
steps:
  - apply: {file: crd-1.yaml, manager: deployer}
  - apply: {file: kettles-v1alpha1.yaml, manager: deployer}
  - name: A controller writes the status at v1alpha1
    patch: {file: kettles-v1alpha1.yaml, subresource: status, manager: controller, merge: {status: {phase: Warm}}}
  - name: The next release stores v1
    apply: {file: crd-2.yaml, manager: deployer}
  - apply: {file: kettles-v1.yaml, manager: deployer}
  - name: Storage is migrated
    stored: {file: kettles-v1.yaml}
    expect: {object: {apiVersion: example.com/v1}}
  - patch: {file: crd-2.yaml, subresource: status, manager: migrator, merge: {status: {storedVersions: [v1]}}}
  - name: So v1alpha1 can go
    apply: {file: crd-3.yaml, manager: deployer}
  - name: Now the unchanged manifests fail a dry-run
    apply: {file: kettles-v1.yaml, manager: deployer, dryRun: true}
    expect: &stale
      code: 500
      message: "request to convert CR to an invalid group/version: example.com/v1alpha1"
  - name: And a forced apply
    apply: {file: kettles-v1.yaml, manager: deployer, force: true}
    expect: *stale
  - name: An ordinary write succeeds, and erases every owner
    patch: {apiVersion: example.com/v1, kind: Kettle, name: spare, merge: {metadata: {labels: {touched: "yes"}}}}
    expect: {managers: []}
  - logs: {match: "[SHOULD NOT HAPPEN] failed to update managedFields"}
    expect: {count: 1}
  - name: "Workaround A: list v1alpha1 again, not served"
    apply: {file: crd-unserved.yaml, manager: deployer}
  - apply: {file: kettles-v1.yaml, manager: deployer, dryRun: true}
  - apply: {file: crd-3.yaml, manager: deployer}
  - name: "Workaround B: rewrite the stale entry"
    patch:
      apiVersion: example.com/v1
      kind: Kettle
      name: demo
      json:
        - {op: test, path: /metadata/managedFields/1/manager, value: controller}
        - {op: replace, path: /metadata/managedFields/1/apiVersion, value: example.com/v1}
    expect: {managers: [deployer, controller]}
  - apply: {file: kettles-v1.yaml, manager: deployer}
