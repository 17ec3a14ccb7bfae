apiVersion: skewer/v1
kind: Scenario
title: A value of the wrong type half-applies a release and blocks the next upgrade
source: https://github.com/helm/helm/issues/11942
description: >
  From 1.25 Helm leaves validation to the server, so the valid objects of a bad release are stored.
  Helm 3 computes its next patch from the last successful revision, which knows nothing of the port
  that the failed one wrote, and so adds a second port of the same name.
symptom: >
  After one upgrade fails on a bad value, the corrected one fails on another object with
  `spec.ports[1].name: Duplicate value: "web"`.
affects: Helm 3 on Kubernetes 1.25 and later; Helm 4 half-applies too, but recovers
workaround: Upgrade once with Helm 3's --force, which replaces the objects instead of patching them.
steps:
  - branch:
      arms:
        helm3:
          - helm: {version: 3, args: &install [install, shop, ./chart]}
          - name: One port is not a number
            helm: {version: 3, args: &bad [upgrade, shop, ./chart, --set, "frontPort=oops,backPort=9001"]}
            expect:
              - &refused {kubernetes: "1.24", exit: 1, message: 'got "string", expected "integer"', changed: false}
              - {kubernetes: ">=1.25", exit: 1, message: cannot patch "shop-front" with kind Service}
          - &half-applied
            name: From 1.25 the other Service has changed all the same
            kubectl: &ports {args: [get, services, shop-front, shop-back, -o, "jsonpath={.items[*].spec.ports[*].port}"]}
            expect:
              - {kubernetes: "1.24", output: 8000 9000}
              - {kubernetes: ">=1.25", output: 8000 9001}
          - name: Both values are valid now
            helm: {version: 3, args: &good [upgrade, shop, ./chart, --set, "frontPort=8000,backPort=9002"]}
            expect:
              - {kubernetes: "1.24", exit: 0}
              - {kubernetes: ">=1.25", exit: 1, message: 'spec.ports[1].name: Duplicate value: "web"'}
          - name: "Workaround: replace the objects"
            helm: {version: 3, args: [upgrade, shop, ./chart, --set, "frontPort=8000,backPort=9002", --force]}
          - &recovered
            kubectl: *ports
            expect: {output: 8000 9002}

        helm4:
          - helm: {args: *install}
          - helm: {args: *bad}
            expect:
              - *refused
              - {kubernetes: ">=1.25", exit: 1, message: "expected numeric (int or float), got string"}
          - *half-applied
          - name: Server-side apply drops the port that the failed revision wrote
            helm: {args: *good}
          - *recovered
