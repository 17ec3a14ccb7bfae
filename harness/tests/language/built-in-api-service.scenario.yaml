apiVersion: skewer/v1
kind: Scenario
title: The barriers end when a built-in APIService is changed or deleted
steps:
  - patch: {apiVersion: apiregistration.k8s.io/v1, kind: APIService, name: v1.policy, merge: {spec: {versionPriority: 3}}}
  - name: A backend takes over
    patch:
      apiVersion: apiregistration.k8s.io/v1
      kind: APIService
      name: v1.node.k8s.io
      merge: {spec: {service: {name: missing, namespace: default}}}
  - request: {path: /apis/node.k8s.io/v1/runtimeclasses}
    expect: {code: 503}
  - name: The server takes it back
    patch: {apiVersion: apiregistration.k8s.io/v1, kind: APIService, name: v1.node.k8s.io, merge: {spec: {service: null}}}
  - list: {apiVersion: node.k8s.io/v1, kind: RuntimeClass}
  - delete: {apiVersion: apiregistration.k8s.io/v1, kind: APIService, name: v1.batch}
  - name: The server still serves the group
    list: {apiVersion: batch/v1, kind: Job}
  - kubectl: {args: [delete, apiservice, v1.autoscaling]}
  - name: OpenAPI keeps what discovery has lost
    openapi: {version: v3, group: autoscaling/v1}
