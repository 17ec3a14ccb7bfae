apiVersion: skewer/v1
kind: Scenario
title: An operator that dies between two writes never grows the volume
source: https://github.com/rabbitmq/cluster-operator/issues/782
description: >
  A StatefulSet's claim templates cannot change, so the operator deletes the set, grows the claim and
  makes the set again. The old set is its only record that a resize is due. `operator.sh` stands in
  for it, and the sweep finds the write after which it must not die.
symptom: The StatefulSet has the new size, and its PersistentVolumeClaim keeps the old one.
affects: Any operator that deletes first, on Kubernetes 1.29 to 1.34
workaround: Grow the claim before deleting the StatefulSet. Patch a claim that was left behind by hand.
record: full
steps:
  - create: {file: start.yaml}
    record: summary
  - create: {file: set.yaml}
    record: summary
  - patch: {apiVersion: v1, kind: PersistentVolumeClaim, name: data-queue-0, subresource: status, merge: {status: {phase: Bound}}}
    record: summary
  - branch:
      arms:
        delete-first:
          - sweep:
              faults: [crash]
              steps: [exec: {command: [sh, operator.sh, drop, grow], tools: [kubectl]}]
            expect: {findings: 1}
        grow-first:
          - sweep:
              faults: [crash]
              steps: [exec: {command: [sh, operator.sh, grow, drop], tools: [kubectl]}]
