apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: legacy
webhooks:
- name: gate.example.com
  admissionReviewVersions: [v1]
  sideEffects: Some
  failurePolicy: Fail
  timeoutSeconds: 2
  clientConfig:
    url: ${skewer.stamp.url}
    caBundle: ${skewer.stamp.caBundle}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: default}
