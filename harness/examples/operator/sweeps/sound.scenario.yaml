apiVersion: skewer/v1
kind: Scenario
title: The operator recovers from any one fault while a database comes and goes
clusters: {main: {workloads: ready}}
steps:
  - include: ../scenarios/install.yaml
  - sweep:
      program: operator
      steps:
        - apply: &database {file: ../scenarios/database.yaml}
        - quiet: {}
        - delete: *database
