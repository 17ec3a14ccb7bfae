apiVersion: skewer/v1
kind: Scenario
title: Races and controllers
steps:
  - apply: {manifest: &counter {apiVersion: v1, kind: ConfigMap, metadata: {name: counter}, data: {log: "-"}}}
  - branch:
      arms:
        lost-update:
          - race:
              actors:
                a:
                  - {get: {manifest: *counter}, capture: {a: .data.log}}
                  - patch: {manifest: *counter, merge: {data: {log: "${skewer.a}a"}}}
                b:
                  - {get: {manifest: *counter}, capture: {b: .data.log}}
                  - patch: {manifest: *counter, merge: {data: {log: "${skewer.b}b"}}}
              then:
                - get: {manifest: *counter}
            expect:
              outcomes: 4
              sometimes: [{object: {data: {log: -a}}}, {object: {data: {log: -ba}}}]
              always: {not: {object: {data: {log: "-"}}}}

        disjoint-fields:
          - race:
              maxOrders: 2
              actors:
                a: [patch: {manifest: *counter, manager: a, merge: {data: {a: "1"}}}]
                b: [patch: {manifest: *counter, manager: b, merge: {data: {b: "1"}}}]
                c: [patch: {manifest: *counter, manager: c, merge: {data: {c: "1"}}}]
            expect: {outcomes: 1}

        deadlock:
          - race:
              allowDeadlock: true
              actors:
                waiter: [wait: {manifest: *counter, field: .data.log, equals: "-"}]
                writer: [patch: {manifest: *counter, merge: {data: {log: moved on}}}]
            expect: {outcomes: 2}

        watcher:
          - race:
              actors:
                kubectl: [kubectl: {args: [wait, configmap/counter, "--for=jsonpath={.data.log}=go"]}]
                writer: [patch: {manifest: *counter, merge: {data: {log: go}}}]
            expect: {outcomes: 1, always: {actor: kubectl, exit: 0}}

        crd-and-object:
          - race:
              actors:
                installer: [apply: {file: lamp-crd.yaml}]
                kubectl: [kubectl: {args: [get, lamps]}]
            expect: {outcomes: 2}

        controllers:
          - controller: {manager: keeper, manifest: *counter, force: true}
          - patch: {manifest: *counter, manager: intruder, merge: {data: {log: drifted}}}
          - get: {manifest: *counter}
            expect: {object: {data: {log: "-"}}, owners: {.data.log: keeper}}
          - controller: {manager: rival, method: update, manifest: {<<: *counter, data: {log: mine}}}
            expect: {message: keeper and rival fight over .data.log}
