apiVersion: skewer/v1
kind: Scenario
title: Four faults each find a bug that is planted in the deleting of a database
steps:
  - apply: {file: ../chart/crds}
    record: summary
  - branch:
      arms:
        error:
          - start: {name: operator, command: [operator, --bug, ignores-error, --listen, "127.0.0.1:0", --cert-dir, $(SKEWER_CERT_DIR)]}
          - apply: &database {file: ../scenarios/database.yaml}
          - sweep:
              <<: &sweep {program: operator, patience: 3s}
              faults: error
              steps: &delete [delete: *database]
            expect: &found {findings: 1}
        delay:
          - start: {name: operator, command: [operator, --bug, gives-up, --listen, "127.0.0.1:0", --cert-dir, $(SKEWER_CERT_DIR)]}
          - apply: *database
          - sweep: {<<: *sweep, faults: delay, steps: *delete}
            expect: *found
        missedEvents:
          - start: {name: operator, command: [operator, --bug, needs-event, --listen, "127.0.0.1:0", --cert-dir, $(SKEWER_CERT_DIR)]}
          - apply: *database
          - sweep: {<<: *sweep, faults: missedEvents, steps: *delete}
            expect: *found
        timeTravel:
          - start: {name: operator, command: [operator, --bug, takes-old-lists, --listen, "127.0.0.1:0", --cert-dir, $(SKEWER_CERT_DIR)]}
          - apply: *database
          - sweep:
              <<: *sweep
              faults: timeTravel
              steps: [delete: *database, wait: {<<: *database, absent: true}, apply: *database]
            expect: *found
