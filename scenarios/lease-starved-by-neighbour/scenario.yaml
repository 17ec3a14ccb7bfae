apiVersion: skewer/v1
kind: Scenario
title: A neighbour's slow requests starve the lease of an operator outside kube-system
source: https://github.com/aws/karpenter-provider-aws/issues/4168
description: >
  The operator's lease requests share `workload-low` with every other service account. Here the server
  has three seats, and that level neither lends nor borrows any, since those would come and go by the clock.
symptom: An operator loses its lease on a busy cluster, after `429 Too Many Requests`.
affects: Operators that elect a leader outside kube-system
workaround: Add a FlowSchema that gives its lease requests the `leader-election` level.
kubernetes: ">=1.29"
clusters:
  small: {apiServerFlags: {max-requests-inflight: 2, max-mutating-requests-inflight: 1}}
record: summary
steps:
  - apply: {file: rbac.yaml}
  - create: {manifest: {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: operator}}}
  - patch:
      apiVersion: flowcontrol.apiserver.k8s.io/v1
      kind: PriorityLevelConfiguration
      name: workload-low
      merge:
        metadata: {annotations: {apf.kubernetes.io/autoupdate-spec: "false"}}
        spec: {limited: {lendablePercent: 0, borrowingLimitPercent: 0}}
  - admissionWebhook: {name: slow, resources: [configmaps], state: hang, timeoutSeconds: 30}
  - name: The neighbour takes every seat of workload-low
    as: {serviceAccount: noisy, namespace: default}
    load:
      concurrency: 4
      create: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: item}}}
  - name: The operator cannot read its lease
    as: &operator {serviceAccount: operator, namespace: default}
    request: &lease {path: "/apis/coordination.k8s.io/v1/namespaces/default/leases/operator?timeout=5s"}
    expect: {code: 429}
  - apply: {file: flow.yaml}
  - name: With a FlowSchema it can
    as: *operator
    request: *lease
