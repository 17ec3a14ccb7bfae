apiVersion: skewer/v1
kind: Scenario
title: Three faults each find a bug that is planted in the making of a database
steps:
  - apply: {file: ../chart/crds}
    record: summary
  - branch:
      arms:
        crash:
          - start: {name: operator, command: [operator, --bug, marks-first, --listen, "127.0.0.1:0", --cert-dir, $(SKEWER_CERT_DIR)]}
          - sweep:
              <<: &sweep {program: operator, patience: 3s}
              faults: crash
              steps: &create [apply: {file: ../scenarios/database.yaml}]
            expect: &found {findings: 1}
        lostAnswer:
          - start: {name: operator, command: [operator, --bug, generates-name, --listen, "127.0.0.1:0", --cert-dir, $(SKEWER_CERT_DIR)]}
          - sweep: {<<: *sweep, faults: lostAnswer, steps: *create}
            expect: *found
        staleWatch:
          - start: {name: operator, command: [operator, --bug, trusts-cache, --listen, "127.0.0.1:0", --cert-dir, $(SKEWER_CERT_DIR)]}
          - sweep: {<<: *sweep, faults: staleWatch, steps: *create}
            expect: *found
