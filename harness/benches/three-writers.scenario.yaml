apiVersion: skewer/v1
kind: Scenario
title: Three managers each write one custom resource twice
steps:
  - apply: {file: ../tests/language/lamp-crd.yaml}
  - race:
      actors:
        a:
          - apply: {manager: a, manifest: &lamp {apiVersion: example.com/v1, kind: Lamp, metadata: {name: desk}, spec: {watts: 1}}}
          - apply: {manager: a, force: true, manifest: *lamp}
        b:
          - apply: {manager: b, manifest: &brighter {<<: *lamp, spec: {watts: 2}}}
          - apply: {manager: b, force: true, manifest: *brighter}
        c:
          - patch: {manager: c, manifest: *lamp, merge: {spec: {watts: 3}}}
          - delete: {manifest: *lamp}
