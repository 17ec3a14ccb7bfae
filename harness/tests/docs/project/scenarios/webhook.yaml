apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: hooks}
webhooks:
  - name: hooks.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: hooks, namespace: default}}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: default}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
---
apiVersion: v1
kind: Service
metadata: {name: hooks}
spec: {ports: [{port: 443}]}
