apiVersion: skewer/v1
kind: Scenario
title: A client that reads its token once is refused when that ends
source: https://github.com/fluent/fluent-bit/issues/5445
description: >
  The kubelet renews a pod's token file, and the client keeps the first token. No token lasts less than
  ten minutes, so here the old one is revoked instead of expiring. A script stands in for the agent.
symptom: An agent gets `401 Unauthorized` some time after it started, and works again when it is restarted.
affects: Any client that reads its service account's token only at its start
workaround: Read the token file again at least once a minute, as client-go does, or after a 401.
record: changes
steps:
  - apply: {file: account.yaml}
    record: none
  - branch:
      arms:
        read-once:
          - start: &agent {name: agent, command: [sh, agent.sh, once], tools: [kubectl]}
            as: &account {serviceAccount: agent}
          - &first {create: &before {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: before}}}}
          - &served {wait: {<<: *before, field: .metadata.labels.seen}}
          - &rotation {fault: {rotateToken: agent}}
          - &second {create: &after {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: after}}}}
          - name: The token from the start is refused
            wait: {program: agent}
            expect: {exit: 1, message: Unauthorized}
          - quiet: {}
            expect: {output: "401"}
        read-again:
          - start: {<<: *agent, command: [sh, agent.sh, again]}
            as: *account
          - *first
          - *served
          - *rotation
          - *second
          - name: The token that the file has now is accepted
            wait: {<<: *after, field: .metadata.labels.seen}
          - quiet: {}
            expect: {not: {output: "401"}}
