apiVersion: skewer/v1
kind: Scenario
title: A fault half-way through `helm upgrade` leaves the release locked
steps:
  - helm: {args: [install, operator, ../chart, --set, tag=1]}
    record: summary
  - sweep:
      faults: [crash, lostAnswer]
      steps:
        - helm: {args: [upgrade, operator, ../chart, --reset-values]}
    expect: {findings: 1}
