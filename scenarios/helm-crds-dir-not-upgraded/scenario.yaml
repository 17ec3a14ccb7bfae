apiVersion: skewer/v1
kind: Scenario
title: Helm never upgrades crds/, so a new field is refused or lost
source: https://github.com/lexfrei/cloudflare-tunnel-gateway-controller/issues/748
description: >
  The new chart adds a field to its CRD and sets it, but Helm sends crds/ only on install. The old
  schema then refuses the field or prunes it. Helm 3 records a pruned field as applied, and does not
  send it again after the CRD is updated.
symptom: >
  Helm 3 succeeds with `Warning: unknown field`, and the field is missing. Helm 4 fails with
  `.spec.colour: field not declared in schema`. A server dry-run shows neither.
affects: Helm 3 and 4 on Kubernetes 1.25 and later; on 1.24 Helm refuses the field itself
workaround: >
  Before the upgrade, apply crds/ with kubectl apply --server-side --force-conflicts. If Helm 3 has
  already lost the field, follow that with helm upgrade --force.
steps:
  - branch:
      arms:
        helm3:
          - helm: {version: 3, args: &install [install, shop, ./chart-1]}
          - helm: {version: 3, args: &dry-run [upgrade, shop, ./chart-2, --dry-run=server]}
            expect: &unnoticed
              - &refused {kubernetes: "1.24", exit: 1, message: unknown field "colour", changed: false}
              - {kubernetes: ">=1.25", exit: 0, message: ""}
          - helm: {version: 3, args: &upgrade [upgrade, shop, ./chart-2]}
            expect:
              - *refused
              - {kubernetes: ">=1.25", exit: 0, warning: unknown field}
          - name: Helm owns the CRD's versions
            kubectl: {args: [apply, --server-side, -f, chart-2/crds]}
            expect: {exit: 1, message: ['conflict with "helm"', .spec.versions]}
          - &update-crd
            kubectl: {args: [apply, --server-side, --force-conflicts, -f, chart-2/crds]}
            expect: {changed: true}
          - helm: {version: 3, args: *upgrade}
          - name: A field that was pruned stays lost
            get: &crate {apiVersion: example.com/v1, kind: Crate, name: shop}
            expect:
              - {kubernetes: "1.24", object: &teal {spec: {colour: teal}}}
              - {kubernetes: ">=1.25", absent: .spec.colour}
          - name: "Workaround: replace the object"
            helm: {version: 3, args: [upgrade, shop, ./chart-2, --force]}
          - &stored
            get: *crate
            expect: {object: *teal}

        helm4:
          - helm: {args: *install}
          - helm: {args: *dry-run}
            expect: *unnoticed
          - helm: {args: *upgrade}
            expect:
              - *refused
              - {kubernetes: ">=1.25", exit: 1, message: ".spec.colour: field not declared in schema"}
          - *update-crd
          - helm: {args: *upgrade}
          - *stored

        crd-first:
          - helm: {version: 3, args: *install}
          - <<: *update-crd
            name: "Fix: update the CRD before the release"
          - helm: {version: 3, args: *upgrade}
          - *stored
