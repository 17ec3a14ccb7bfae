apiVersion: skewer/v1
kind: Scenario
title: A server dry-run is denied although the real request succeeds
source: https://github.com/rancher/rancher/issues/56286
description: >
  A mutating webhook avoids side effects by doing nothing on dry-runs, not even its harmless patch.
  A validating webhook that insists on that patch still runs.
symptom: >
  A server dry-run or kubectl diff fails with `admission webhook "gate.example.com" denied the request`,
  yet the same manifest applies.
affects: Kubernetes 1.29 to 1.34
workaround: >
  Have the mutating webhook return its patch on dry-runs too, and skip only its side effects.
steps:
  - admissionWebhook:
      name: stamp
      resources: configmaps
      showCalls: true
      rules:
        - when: {dryRun: false}
          edits: &stamp [{set: '.metadata.labels["example.com/stamped"]', value: "true"}]
  - admissionWebhook:
      name: gate
      resources: configmaps
      showCalls: true
      rules:
        - {when: {absent: '.metadata.labels["example.com/stamped"]'}, deny: stamp label is missing}
  - name: The older form of this, declaring side effects, can no longer be set up
    apply: {file: webhook-side-effects-some.yaml}
    expect: {code: 422, message: 'sideEffects: Unsupported value: "Some"'}
  - kubectl: {args: [apply, -f, configmap.yaml, --dry-run=client]}
  - kubectl: &dry-run {args: [apply, -f, configmap.yaml, --dry-run=server]}
    expect: {exit: 1, message: &denied 'admission webhook "gate.example.com" denied the request: stamp label is missing'}
  - kubectl: {args: [diff, -f, configmap.yaml]}
    expect: {exit: 2, message: *denied}
  - name: The real apply succeeds
    kubectl: {args: [apply, -f, configmap.yaml]}
  - delete: {file: configmap.yaml}
  - name: "Fix: return the patch on dry-runs too"
    admissionWebhook: {name: stamp, rules: [{edits: *stamp}]}
  - kubectl: *dry-run
    expect: {output: configmap/note created (server dry run)}
  - get: {file: configmap.yaml}
    expect: {code: 404}
