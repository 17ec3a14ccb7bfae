apiVersion: skewer/v1
kind: Scenario
title: A tightened schema blocks unrelated updates, longest on the status subresource
source: https://github.com/kubernetes/kubernetes/issues/129503
description: >
  Ratcheting lets an update through when it leaves invalid stored values alone. It reached the main
  resource in 1.30 and the status subresource in 1.33.
symptom: >
  An update is refused with `Unsupported value: "medium"` for a field that it does not touch.
affects: Kubernetes up to 1.29 for the spec, and up to 1.32 for the status
workaround: >
  Correct the stored values, in the status first and then in the spec.
steps:
  - apply: {file: crd-loose.yaml, manager: deployer}
  - name: Store flow=medium in the spec
    apply: {file: valve.yaml, manager: deployer}
  - name: And in the status
    patch: {file: valve.yaml, subresource: status, manager: controller, merge: {status: {flow: medium, checks: 1}}}
  - name: The next release allows only low and high
    apply: {file: crd-strict.yaml, manager: deployer}
  - name: Change an unrelated spec field
    apply: {file: valve-resized.yaml, manager: deployer}
    expect:
      - kubernetes: "<=1.29"
        code: 422
        message: ['spec.flow: Unsupported value: "medium"', 'status.flow: Unsupported value: "medium"']
      - kubernetes: ">=1.30"
        object: {spec: {flow: medium, size: 2}}
  - name: Change an unrelated status field
    patch: {file: valve.yaml, subresource: status, manager: controller, merge: {status: {checks: 2}}}
    expect:
      - {kubernetes: "<=1.30", code: 422, message: 'is invalid: flow: Unsupported value: "medium"'}
      - {kubernetes: 1.31..1.32, code: 422, message: 'is invalid: status.flow: Unsupported value: "medium"'}
      - {kubernetes: ">=1.33", object: {status: {flow: medium, checks: 2}}}
  - name: A new object with the same spec is refused on every version
    apply: {file: valve-copy.yaml, manager: deployer}
    expect: {code: 422, message: 'spec.flow: Unsupported value: "medium"'}
  - name: "Workaround: correct the status first"
    patch: {file: valve.yaml, subresource: status, manager: controller, merge: {status: {flow: low, checks: 3}}}
  - name: Then the spec
    apply: {file: valve-valid.yaml, manager: deployer}
