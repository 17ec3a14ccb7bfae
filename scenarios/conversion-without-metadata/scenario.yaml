apiVersion: skewer/v1
kind: Scenario
title: Apply sends the conversion webhook an object without metadata
source: https://github.com/kubernetes/kubernetes/issues/117356
description: >
  To find what to prune, the server takes away all that the applier owned and converts the rest to
  every version that has an owner. If the applier owned a label, metadata goes with it. The webhook
  returns what it was given, and the server rejects that reply.
symptom: >
  Once the manifest moves to the new version, apply fails with `returned invalid metadata: missing
  metadata in converted object`.
affects: Kubernetes 1.24 to 1.34; on 1.24 and 1.25 the old manifest also fails, at random
workaround: >
  Rewrite the apiVersion of the applier's managedFields entry with a JSON patch. The two versions here
  have the same schema.
steps:
  - apply: {file: crd.yaml}
  - conversionWebhook: {name: converter, crd: sextants.example.com}
  - apply: {file: sextant-v1beta1.yaml, manager: deployer}
  - name: A controller writes at v1
    patch: {file: sextant-v1.yaml, subresource: status, manager: controller, merge: {status: {phase: Level}}}
  - patch: {file: sextant-v1.yaml, manager: controller, merge: {metadata: {finalizers: [example.com/hold]}}}
  - name: The old manifest still applies, though up to 1.25 only by chance
    repeat:
      times: 20
      steps:
        - apply: {file: sextant-v1beta1.yaml, manager: deployer, dryRun: true}
          expect:
            - kubernetes: "<=1.25"
              oneOf: [{code: 200}, {code: 500, message: &missing missing metadata in converted object}]
            - {kubernetes: ">=1.29", code: 200}
  - name: The same manifest at v1 never does
    repeat:
      times: 20
      steps:
        - apply: &v1 {file: sextant-v1.yaml, manager: deployer}
          expect: {code: 500, message: [failed to prune fields, *missing]}

  - name: "Workaround: rewrite the version in the applier's entry"
    patch:
      file: sextant-v1.yaml
      json:
        - {op: test, path: /metadata/managedFields/0/manager, value: deployer}
        - {op: replace, path: /metadata/managedFields/0/apiVersion, value: example.com/v1}
  - apply: *v1
    expect: {owners: {.spec.size: deployer, .status.phase: controller}}
