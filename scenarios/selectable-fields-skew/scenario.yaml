apiVersion: skewer/v1
kind: Scenario
title: A CRD with selectableFields is refused, silently trimmed or honoured, by server version
source: https://github.com/cert-manager/cert-manager/issues/8606
description: >
  1.29 does not know selectableFields, and server-side apply refuses unknown fields even with validation
  off. 1.30 knows the field but has its feature gate off, so it accepts the CRD and discards the field.
symptom: >
  On 1.29 the CRD fails with `.spec.versions[0].selectableFields: field not declared in schema`. On 1.30 it
  installs, but a list by that field fails with `field label not supported: spec.colour`.
affects: 1.29 and 1.30; works from 1.31
workaround: Give servers before 1.31 a CRD without selectableFields, and do not select by those fields there.
steps:
  - name: Dry-run the CRD with server-side apply
    apply: {file: crd.yaml, dryRun: true}
    expect:
      - {kubernetes: "<=1.29", code: 500, message: &undeclared "selectableFields: field not declared in schema"}
      - {kubernetes: 1.30, warning: "", absent: '.spec.versions[0].selectableFields'}
      - {kubernetes: ">=1.31", object: {spec: {versions: [{selectableFields: [{jsonPath: .spec.colour}]}]}}}
  - name: Turning validation off changes nothing
    kubectl: {args: [apply, --server-side, --validate=false, --dry-run=server, -f, crd.yaml]}
    expect:
      - {kubernetes: "<=1.29", exit: 1, message: *undeclared}
      - &quiet {kubernetes: ">=1.30", exit: 0, message: ""}
  - name: Client-side apply is strict by default
    kubectl: {args: [apply, --dry-run=server, -f, crd.yaml]}
    expect:
      - {kubernetes: "<=1.29", exit: 1, message: &unknown 'unknown field "spec.versions[0].selectableFields"'}
      - *quiet
  - name: With warnings only, it installs the CRD everywhere
    kubectl: {args: [apply, --validate=warn, -f, crd.yaml]}
    expect: [{kubernetes: "<=1.29", warning: *unknown}, *quiet]
  - apply: {file: crate.yaml}
  - name: Select by the field
    list: {apiVersion: example.com/v1, kind: Crate, fieldSelector: spec.colour=red}
    expect:
      - {kubernetes: "<=1.30", code: 400, message: "field label not supported: spec.colour"}
      - {kubernetes: ">=1.31", count: 1}

  - name: "Workaround: every version takes the CRD without the field"
    apply: {file: crd-portable.yaml, force: true}
    expect: {warning: "", absent: '.spec.versions[0].selectableFields'}
