apiVersion: skewer/v1
kind: Scenario
title: A custom resource outlives an upgrade
clusters:
  main: {version: 1.33}
steps:
  - apply: {file: lamp-crd.yaml}
  - apply: {manifest: &lamp {apiVersion: example.com/v1, kind: Lamp, metadata: {name: desk}, spec: {watts: 40}}}
    capture: {uid: .metadata.uid}
  - &minor
    exec: {command: [sh, -c, "kubectl get --raw /version | grep '\"minor\"'"], tools: [kubectl]}
    expect: {output: '"33"'}
  - upgrade: {to: 1.34}
  - {<<: *minor, expect: {output: '"34"'}}
  - get: {manifest: *lamp}
    expect: {object: {metadata: {uid: "${skewer.uid}"}, spec: {watts: 40}}, managers: skewer}
  - stored: {manifest: *lamp}
