apiVersion: skewer/v1
kind: Scenario
title: Two env entries with one name break both kinds of apply
source: https://github.com/kubernetes/kubernetes/issues/113482
description: >
  A container may name a variable twice, but apply uses the name as the list's key. Server-side apply
  rejects the duplicate, and client-side apply can only delete every entry with that key.
symptom: >
  Server-side apply fails with `duplicate entries for key [name="MODE"]`. With client-side apply, removing
  one of the two entries silently removes both.
affects: 1.24, 1.25 and 1.29 to 1.34; on the first two a stored duplicate blocks every server-side apply
workaround: >
  From 1.29, apply the manifest without the duplicate server-side, with force. With client-side apply, apply
  that manifest twice.
steps:
  - name: Server-side apply refuses the duplicate
    apply: {file: duplicate.yaml, manager: deployer}
    expect: {code: 500, message: [failed to create typed patch object, 'duplicate entries for key [name="MODE"]']}
  - apply: {file: single.yaml, manager: deployer}
  - name: A patch can add it
    patch:
      file: single.yaml
      manager: tuner
      json: [{op: add, path: /spec/template/spec/containers/0/env/-, value: {name: MODE, value: slow}}]
    expect:
      - {kubernetes: "<=1.25", warning: duplicate name "MODE", managers: []}
      - {kubernetes: 1.29, warning: hides previous definition of "MODE", managers: [deployer, tuner]}
      - {kubernetes: ">=1.30", warning: may be dropped when using apply, managers: [deployer, tuner]}
  - name: Someone else applies only a label
    apply:
      manager: labeller
      manifest: {apiVersion: apps/v1, kind: Deployment, metadata: {name: mixer, labels: {team: blue}}}
    expect:
      - &stuck
        kubernetes: "<=1.25"
        code: 500
        message: [failed to create manager for existing fields, 'duplicate entries for key [name="MODE"]']
      - {kubernetes: ">=1.29", owners: {.metadata.labels.team: labeller}}
  - name: The manifest with one entry is refused
    apply: {file: single.yaml, manager: deployer}
    expect: [*stuck, {kubernetes: ">=1.29", code: 409, message: conflict with "tuner"}]
  - name: "Workaround from 1.29: force it"
    apply: {file: single.yaml, manager: deployer, force: true}
    expect:
      - *stuck
      - kubernetes: ">=1.29"
        object: &one-entry {spec: {template: {spec: {containers: [{env: [{name: MODE, value: fast}]}]}}}}

  - name: Start again, with client-side apply
    delete: {file: single.yaml}
  - name: It accepts the duplicate
    kubectl: {args: [apply, -f, duplicate.yaml]}
    expect: {warning: '"MODE"'}
  - name: Remove one entry
    kubectl: {args: [apply, -f, single.yaml]}
  - name: Both are gone
    get: {file: single.yaml}
    expect: {absent: '.spec.template.spec.containers[0].env'}
  - name: "Workaround: apply the same manifest again"
    kubectl: {args: [apply, -f, single.yaml]}
  - get: {file: single.yaml}
    expect: {object: *one-entry}
