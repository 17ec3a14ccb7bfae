apiVersion: skewer/v1
kind: Scenario
title: Two clusters, with flags, controllers and a restart
clusters:
  busy:
    controllers: [namespace, serviceaccount]
    apiServerFlags: {runtime-config: batch/v1=false}
    featureGates: {InPlacePodVerticalScaling: false}
  bare:
steps:
  - discovery: {group: batch}
    expect: {code: 404}
  - discovery: {group: batch}
    cluster: bare
  - wait: {apiVersion: v1, kind: ServiceAccount, name: default}
  - list: {apiVersion: v1, kind: ServiceAccount}
    cluster: bare
    expect: {count: 0}
  - get: {apiVersion: v1, kind: Pod, name: a, subresource: resize}
    expect: {code: 404, message: could not find the requested resource}
  - apply: {file: lamp-crd.yaml}
  - apply: {manifest: &lamp {apiVersion: example.com/v1, kind: Lamp, metadata: {name: desk}, spec: {watts: 40}}}
  - restart:
  - get: {manifest: *lamp}
    expect: {object: {spec: {watts: 40}}}
  - get: {manifest: *lamp}
    cluster: bare
    expect: {code: 404}
