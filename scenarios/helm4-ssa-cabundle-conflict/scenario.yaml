apiVersion: skewer/v1
kind: Scenario
title: Helm 4 conflicts with the controller that injects caBundle
source: https://github.com/newrelic/k8s-metadata-injection/issues/733
description: >
  The chart renders an empty caBundle, and an injector takes the field over. Server-side apply reports
  that as a conflict, where a client-side patch empties the field without a word. Helm 4 keeps the
  method that a release last used, so two releases of one chart can behave differently.
symptom: >
  Upgrade and rollback fail with `Apply failed with 1 conflict: conflict with "injector"` on
  `clientConfig.caBundle`, after the dry-run passed and other objects were changed.
affects: Helm 4, on Kubernetes 1.29 to 1.34; a release from Helm 3 loses the bundle instead
workaround: Leave caBundle out of the chart. --force-conflicts gets the upgrade through, but erases the bundle.
steps:
  - name: A source for the certificate
    conversionWebhook: {name: issuer}
  - branch:
      arms:
        installed-by-helm4:
          - helm: {args: &install [install, shop, ./chart]}
          - &inject
            name: The injector writes the certificate
            patch:
              <<: &hook {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, name: shop}
              manager: injector
              json: [{op: add, path: /webhooks/0/clientConfig/caBundle, value: "${skewer.issuer.caBundle}"}]
            expect: {changed: true}
          - name: The dry-run finds nothing
            helm: {args: [upgrade, shop, ./chart, --set, mode=two, --dry-run=server]}
            expect: {exit: 0}
          - helm: {args: [upgrade, shop, ./chart, --set, mode=two]}
            expect: &conflict {exit: 1, message: ['conflict with "injector"', .clientConfig.caBundle]}
          - name: The rest of the release went through
            get: {apiVersion: v1, kind: ConfigMap, name: shop}
            expect: {object: {data: {mode: two}}}
          - helm: {args: [rollback, shop, 1]}
            expect: *conflict
          - helm: {args: &force [upgrade, shop, ./chart, --force-conflicts]}
          - &erased
            name: The bundle is gone
            get: *hook
            expect: {absent: &bundle ".webhooks[0].clientConfig.caBundle"}
          - *inject
          - name: "Fix: a chart without the field"
            helm: {args: [upgrade, shop, ./chart-fixed]}
          - get: *hook
            expect: {managers: [helm, injector], not: {absent: *bundle}}

        installed-by-helm3:
          - helm: {version: 3, args: *install}
          - *inject
          - helm: {version: 3, args: &upgrade [upgrade, shop, ./chart]}
          - *erased
          - *inject
          - name: Helm 4 goes on patching this release
            helm: {args: *upgrade}
          - *erased
          - *inject
          - helm: {args: *force}
            expect: {exit: 1, message: forceConflicts enabled when serverSideApply disabled}
          - helm: {args: [upgrade, shop, ./chart, --server-side=true]}
            expect: *conflict
