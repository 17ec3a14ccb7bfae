apiVersion: skewer/v1
kind: Scenario
title: A webhook that is down fails a Helm upgrade, and Helm 4's rollback too
source: https://github.com/appvia/terranetes-controller/issues/1120
description: >
  A webhook with failurePolicy Fail blocks every write that it matches while it cannot be reached.
  Helm 3 skips objects that need no change. Helm 4 applies them all, so it also fails an upgrade that
  changes nothing, and its own rollback.
symptom: >
  The upgrade fails with `failed calling webhook "gate.example.com"`. Helm 4 adds `an error occurred
  while rolling back the release`.
affects: Kubernetes 1.29 to 1.34; the failed rollback only with Helm 4
workaround: Set the webhook's failurePolicy to Ignore until it is back. Writes go unchecked in the meantime.
steps:
  - helm: {version: 3, args: [install, three, ./chart]}
  - helm: {args: [install, four, ./chart]}
  - admissionWebhook: {name: gate, resources: configmaps, timeoutSeconds: 2, state: down}
  - name: A real dry-run meets the webhook
    apply: {file: configmap.yaml, dryRun: true}
    expect: {code: 500, message: [&failed failed calling webhook "gate.example.com", connection refused]}
  - name: Helm's does not
    helm: {args: [upgrade, four, ./chart, --set, mode=two, --dry-run=server]}
    expect: {exit: 0}
  - name: With no change, Helm 3 succeeds
    helm: {version: 3, args: [upgrade, three, ./chart]}
    expect: {exit: 0}
  - name: And Helm 4 fails
    helm: {args: [upgrade, four, ./chart]}
    expect: {exit: 1, message: *failed}
  - name: With a change, Helm 3 fails and rolls back
    helm: {version: 3, args: [upgrade, three, ./chart, --set, mode=two, --atomic]}
    expect: {exit: 1, message: [has been rolled back due to atomic being set, *failed]}
  - name: Helm 4 cannot roll back either
    helm: {args: [upgrade, four, ./chart, --set, mode=two, --rollback-on-failure]}
    expect: {exit: 1, message: [an error occurred while rolling back the release, *failed]}

  - name: A webhook that hangs blocks writes too
    admissionWebhook: {name: gate, state: hang}
  - apply: {file: configmap.yaml}
    expect: {code: 500, message: [*failed, context deadline exceeded]}

  - name: "Workaround: fail open"
    admissionWebhook: {name: gate, state: down, failurePolicy: Ignore}
  - helm: {version: 3, args: [upgrade, three, ./chart, --set, mode=two]}
    expect: &deployed {output: "STATUS: deployed"}
  - helm: {args: [upgrade, four, ./chart, --set, mode=two]}
    expect: *deployed
