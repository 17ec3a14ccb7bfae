apiVersion: skewer/v1
kind: Scenario
title: A policy that is deleted and created again no longer finds its ConfigMap
source: https://github.com/kubernetes/kubernetes/issues/133827
description: >
  The server seems to stop its informer for the parameter kind with the last policy that uses it, and
  not to start it again. That is inferred from the outcomes, and was not traced.
symptom: After a reinstall, a ValidatingAdmissionPolicy refuses everything with `no params found for policy binding`.
affects: Policies with a `paramKind`, on Kubernetes 1.30 to 1.34
workaround: Restart the API servers, or keep one policy with that `paramKind` installed at all times.
kubernetes: ">=1.30"
steps:
  - apply: {file: policy.yaml}
  - create: &good {dryRun: true, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: blue}}}
  - create: {dryRun: true, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: red}}}
    expect: {code: 422, message: not this team}
  - delete: {file: policy.yaml}
  - apply: {file: policy.yaml}
  - name: The ConfigMap is there
    get: {apiVersion: v1, kind: ConfigMap, name: allowed-team}
  - name: But a valid object is refused
    create: *good
    expect: {code: 422, message: no params found for policy binding}
  - restart: {}
  - name: A restart cures it
    create: *good
