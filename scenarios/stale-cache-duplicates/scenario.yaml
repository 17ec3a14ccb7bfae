apiVersion: skewer/v1
kind: Scenario
title: A lagging cache makes an operator create the same worker three times
source: https://github.com/ray-project/kuberay/issues/715
description: >
  The operator counts pods in a cache that has not seen its own create, and names them with
  `generateName`, so the server cannot refuse the second one. A script stands in for the operator.
symptom: More pods are started than were asked for.
affects: Any controller that counts objects in a cache and generates their names
workaround: >
  Derive each name from the owner, so that a second create gets `AlreadyExists`, or do not reconcile
  again until the cache has seen the last write.
record: changes
steps:
  - branch:
      arms:
        healthy:
          - start: &generated {name: operator, command: [sh, operator.sh, generateName, worker-], tools: [kubectl]}
          - &three-times
            repeat:
              times: 3
              steps:
                - create: &request {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: reconcile}}}
                  record: none
                - wait: {<<: *request, absent: true}
                  record: none
                - quiet: {}
          - list: &pods {apiVersion: v1, kind: Pod}
            expect: {count: 1}
        lagging:
          - fault: &lag {name: lag, match: {program: operator, resource: pods}, holdEvents: true}
          - start: *generated
          - *three-times
          - list: *pods
            expect: {count: 3}
        fixed-names:
          - fault: *lag
          - start: {<<: *generated, command: [sh, operator.sh, name, worker-0]}
          - *three-times
          - list: *pods
            expect: {count: 1}
