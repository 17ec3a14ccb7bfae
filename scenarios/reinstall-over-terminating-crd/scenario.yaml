apiVersion: skewer/v1
kind: Scenario
title: A reinstall succeeds over a terminating CRD, which then vanishes
source: https://github.com/matrixorigin/matrixone-operator/issues/365
description: >
  A custom resource's finalizer holds the CRD after an uninstall. Helm takes the CRD over without
  looking at its deletionTimestamp.
symptom: Helm reports success, and soon afterwards the operator has no CRD.
affects: Charts with CRDs among their templates, on Helm 3
workaround: Wait until the CRD is gone before installing again, or run `helm upgrade` afterwards.
steps:
  - helm: &install {args: [install, operator, ./chart], version: 3}
  - create:
      manifest: &bucket {apiVersion: example.com/v1, kind: Bucket, metadata: {name: logs, finalizers: [example.com/empty]}}
  - helm: {args: [uninstall, operator], version: 3}
  - name: The finalizer holds the CRD
    wait: {file: &crd chart/templates/crd.yaml, condition: Terminating}
  - name: The reinstall reports success
    helm: *install
    expect: {output: "STATUS: deployed"}
  - create: {manifest: &other {apiVersion: example.com/v1, kind: Bucket, metadata: {name: other}}}
    expect: {message: custom resource definition is terminating}
  - name: The new operator finalizes the old object
    patch: {manifest: *bucket, manager: operator, merge: {metadata: {finalizers: null}}}
  - name: And the deployed release has no CRD
    wait: {file: *crd, absent: true}
  - name: An upgrade brings it back
    helm: {args: [upgrade, operator, ./chart], version: 3}
  - create: {manifest: *other}
