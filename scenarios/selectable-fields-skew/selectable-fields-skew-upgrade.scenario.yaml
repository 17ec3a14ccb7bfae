apiVersion: skewer/v1
kind: Scenario
title: Upgrading the server does not bring back a CRD's selectableFields
source: https://github.com/cert-manager/cert-manager/issues/8606
description: >
  The old server discarded selectableFields before it stored the CRD, so the new one finds nothing to honour.
symptom: >
  On a version that supports field selectors for custom resources, a list still fails with
  `field label not supported: spec.colour`.
affects: CRDs last applied before 1.31
workaround: Apply the same CRD again after the upgrade.
clusters:
  main: {version: 1.30}
steps:
  - name: 1.30 discards the field without a warning
    apply: {file: crd.yaml}
    expect: {warning: "", absent: '.spec.versions[0].selectableFields'}
  - apply: {file: crate.yaml}
  - upgrade: {to: 1.31}
  - name: The selector is refused
    list: &red {apiVersion: example.com/v1, kind: Crate, fieldSelector: spec.colour=red}
    expect: {code: 400, message: "field label not supported: spec.colour"}
  - name: And OpenAPI does not offer it
    openapi: &schema {version: v3, group: example.com/v1, definitions: [v1.Crate]}
    expect: {object: {definitions: {v1.Crate: {x-kubernetes-selectable-fields: []}}}}

  - name: "Workaround: apply the same CRD again"
    apply: {file: crd.yaml}
    expect: {changed: true}
  - list: *red
    expect: {count: 1}
  - openapi: *schema
    expect: {object: {definitions: {v1.Crate: {x-kubernetes-selectable-fields: [{fieldPath: spec.colour}]}}}}
