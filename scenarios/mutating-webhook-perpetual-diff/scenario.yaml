apiVersion: skewer/v1
kind: Scenario
title: A webhook that always appends never converges under server-side apply
source: https://github.com/kserve/kserve/issues/4332
description: >
  Client-side apply sends nothing when the manifest is unchanged. Server-side apply runs admission
  every time, so the list grows.
symptom: >
  Each apply of the same manifest raises the generation and adds a list item, so the diff is never
  empty. For environment variables the server warns `hides previous definition of "REGION"`.
affects: Kubernetes 1.29 to 1.34; on 1.25 a duplicate key also blocks later applies
workaround: >
  Make the webhook append only what is absent. The duplicates that are already stored remain.
steps:
  - admissionWebhook:
      name: gate
      resources: deployments.apps
      rules:
        - edits: &tolerate [{append: .spec.template.spec.tolerations, value: {key: spot, operator: Exists}}]
  - kubectl: &client-side {args: [apply, -f, deployment.yaml]}
  - repeat: {times: 2, steps: [{kubectl: *client-side, expect: {output: unchanged, changed: false}}]}
  - kubectl: {args: [diff, -f, deployment.yaml]}
  - delete: {file: deployment.yaml}

  - repeat: {times: 3, steps: [{apply: &apply {file: deployment.yaml, manager: kubectl}, expect: {changed: true}}]}
  - name: The diff is never empty
    kubectl: &diff {args: [diff, --server-side, -f, deployment.yaml]}
    expect: {exit: 1, output: "+  generation: 4"}
  - name: "Fix: append only what is absent"
    admissionWebhook:
      name: gate
      rules: [{when: {absent: '.spec.template.spec.tolerations[key="spot"]'}, edits: *tolerate}]
  - apply: *apply
    expect: {object: {metadata: {generation: 3}}}
  - kubectl: *diff
  - delete: {file: deployment.yaml}

  - name: With a keyed list, an old server cannot read what it stored
    admissionWebhook:
      name: gate
      rules: [{edits: [{append: ".spec.template.spec.containers[0].env", value: {name: REGION, value: north}}]}]
  - apply: *apply
  - apply: *apply
    expect:
      - {kubernetes: "<=1.25", warning: duplicate name "REGION"}
      - {kubernetes: ">=1.29", warning: hides previous definition of "REGION"}
  - apply: *apply
    expect:
      - {kubernetes: "<=1.25", code: 500, message: 'duplicate entries for key [name="REGION"]'}
      - {kubernetes: ">=1.29", object: {spec: {template: {spec: {containers: [{env: [{}, {}, {}]}]}}}}}
