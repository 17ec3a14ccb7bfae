apiVersion: skewer/v1
kind: Scenario
title: After a downgrade by two minors the server cannot read what is stored
source: https://github.com/kubernetes/kubernetes/issues/94675
description: >
  The newer server stores the object at a version that the older one does not know. DeviceClass stands
  in for the report's CSINode.
symptom: Reads of one kind fail with `no kind "DeviceClass" is registered for version`.
affects: Downgrades by more than one minor
workaround: Go by way of the minor between, and write every such object again there.
clusters:
  main:
    version: 1.34
    featureGates: {DynamicResourceAllocation: true}
    apiServerFlags: {runtime-config: resource.k8s.io/v1beta1=true}
steps:
  - create: {manifest: &class {apiVersion: resource.k8s.io/v1beta1, kind: DeviceClass, metadata: {name: gpu}, spec: {}}}
  - stored: {manifest: *class}
    expect: {object: {apiVersion: resource.k8s.io/v1beta2}}
  - upgrade: {to: 1.32}
  - get: {manifest: *class}
    expect: {code: 500, message: no kind "DeviceClass" is registered for version}
  - name: Go by way of the minor between, and store the object again there
    upgrade: {to: 1.33}
  - replace: {manifest: *class}
  - stored: {manifest: *class}
    expect: {object: {apiVersion: resource.k8s.io/v1beta1}}
  - upgrade: {to: 1.32}
  - get: {manifest: *class}
  - name: A newer server that is told to emulate 1.32 does not come up
    upgrade: {to: 1.34, apiServerFlags: {emulated-version: "1.32"}}
    expect: {ready: false, output: ResourceSlice}
