apiVersion: skewer/v1
kind: Scenario
title: Barriers hold for each of two servers, and one carries on while the other is down
clusters:
  main:
    version: 1.34
    servers: [a, b]
    featureGates: {MutatingAdmissionPolicy: true}
    apiServerFlags: {runtime-config: admissionregistration.k8s.io/v1beta1=true}
record: summary
steps:
  - name: A CRD that one server takes is served by the other at once
    server: a
    apply: {file: lamp-crd.yaml}
  - server: b
    list: &lamps {apiVersion: example.com/v1, kind: Lamp}
  - name: So is a mutating policy, each time that it changes
    repeat:
      times: 3
      steps:
        - server: a
          apply: {file: stamp-policy.yaml}
        - server: b
          create: &probe {dryRun: true, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: probe}}}
          expect: {object: {data: {stamped: "yes"}}}
        - server: b
          delete: {file: stamp-policy.yaml}
        - server: a
          create: *probe
          expect: {absent: .data}
  - server: a
    fault: {controlPlane: kill}
  - server: a
    list: *lamps
    expect: {message: without an answer}
  - name: A load balancer leaves it out
    server: [a, b]
    list: *lamps
  - name: And so does a step that names no server
    delete: {file: lamp-crd.yaml}
  - heal: {}
  - name: A server that refuses its flags exits
    server: b
    restart: {featureGates: {NoSuchGate: true}}
    record: full
    expect: {ready: false, message: unrecognized feature gate}
  - server: b
    restart: {featureGates: {NoSuchGate: null}}
    record: full
  - name: A load that can never work is refused
    as: nobody
    load: {concurrency: 2, request: &maps {path: /api/v1/configmaps}}
    expect: any
  - load: {name: reads, concurrency: 2, request: *maps}
    server: [a, b]
  - heal: {name: reads}
