apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Service, metadata: {name: hooks}, spec: {ports: [{port: 443}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: converter}, spec: {ports: [{port: 443}]}}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata: {name: hooks}
    webhooks:
      - &webhook
        name: service.example.com
        clientConfig: {service: {name: hooks, namespace: default}}
        objectSelector: {matchLabels: {judge: me}}
        rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]
        admissionReviewVersions: [v1]
        sideEffects: None
      - <<: *webhook
        name: url.example.com
        clientConfig: {url: "https://elsewhere.invalid"}
        objectSelector: {matchLabels: {judge: elsewhere}}
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: timers.example.com}
    spec:
      group: example.com
      scope: Namespaced
      names: {kind: Timer, plural: timers}
      conversion:
        strategy: Webhook
        webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: converter, namespace: default}}}
      versions:
        - {name: v1, served: true, storage: false, schema: &any {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
        - {name: v2, served: true, storage: true, schema: *any}
