apiVersion: skewer/v1
kind: Scenario
title: Moving objects between clusters on different contracts (the mover is skewer's model of clusterctl)
source: https://github.com/kubernetes-sigs/cluster-api/issues/13415
description: >
  The source runs Cluster API 1.10, which stores v1beta1, and the target 1.11, which stores v1beta2. The
  mover of 1.11 demands v1beta2 of both, and pauses the source at that version. clusterctl itself is not
  run here: the move follows what its source does.
symptom: >
  The move is refused with `"v1beta1" detected`. With only that check relaxed, pausing the source gives
  `404 page not found`.
affects: Cluster API 1.10 to 1.11, on Kubernetes 1.29 to 1.34
workaround: >
  The mover has to accept both contracts and pause at the source's version. The target needs its
  conversion webhook, or spec.infrastructureRef loses its API group.
clusters: {source: , target: }
steps:
  - apply: {file: crds-1.10.yaml}
  - apply: {file: crds-1.11.yaml}
    cluster: target
  - apply: {file: cluster.yaml, manager: capi}
    capture: {uid: .metadata.uid}
  - create: {file: dependants.yaml, manager: capi}
  - branch:
      arms:
        strict-gate:
          - name: The gate of 1.11 refuses, and touches nothing
            move: {from: source, to: target, gate: {crd: clusters.cluster.x-k8s.io, accept: v1beta2}}
            expect: {message: '"v1beta1" detected on source', changed: false}

        relaxed-gate:
          - name: Accepting both is not enough, since 1.11 pauses through its own type
            move:
              from: source
              to: target
              gate: &relaxed {crd: clusters.cluster.x-k8s.io, accept: [v1beta1, v1beta2]}
              pause: {kind: Cluster, version: v1beta2}
            expect: {code: 404, changed: false}

        with-webhook:
          - cluster: target
            conversionWebhook:
              name: capi
              crd: clusters.cluster.x-k8s.io
              rules:
                - from: v1beta1
                  to: v1beta2
                  edits:
                    - {move: .spec.infrastructureRef.apiVersion, to: .spec.infrastructureRef.apiGroup}
                    - {transform: .spec.infrastructureRef.apiGroup, replace: /.*}
                    - {drop: .spec.infrastructureRef.namespace}
                - from: v1beta2
                  to: v1beta1
                  edits:
                    - {move: .spec.infrastructureRef.apiGroup, to: .spec.infrastructureRef.apiVersion}
                    - {transform: .spec.infrastructureRef.apiVersion, replace: $, with: /v1beta1}
                    - {set: .spec.infrastructureRef.namespace, value: default}
          - move: &move {from: source, to: target, gate: *relaxed, pause: {kind: Cluster}}
            expect: {count: 3, absent: '.lost["Cluster shop"]'}
          - cluster: target
            get: &arrived {file: cluster.yaml, apiVersion: cluster.x-k8s.io/v1beta2}
            capture: {newUid: .metadata.uid}
            expect:
              object: {spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io}}}
              absent: .spec.paused
              managers: capi
          - name: The dependants name their owner's new uid
            cluster: target
            get: {file: dependants.yaml}
            expect: {object: {metadata: {ownerReferences: [{uid: "${skewer.newUid}"}]}}}
          - get: {file: cluster.yaml}
            expect: {code: 404}

        without-webhook:
          - name: A dry-run says what would be lost
            move: {<<: *move, dryRun: true}
            expect:
              changed: false
              object: &lost {lost: {Cluster shop: [.spec.infrastructureRef.apiVersion, .spec.infrastructureRef.namespace]}}
          - move: *move
            expect: {object: *lost}
          - name: The reference no longer says which API it means
            cluster: target
            get: *arrived
            expect: {absent: .spec.infrastructureRef.apiGroup}
