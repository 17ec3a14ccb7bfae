apiVersion: v1
kind: Service
metadata:
  name: database-operator
spec:
  selector: {app: database-operator}
  ports: [{port: 443, targetPort: 9443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: database-operator
webhooks:
  - name: databases.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: database-operator, namespace: {{ .Release.Namespace }}, path: /validate}
    rules:
      - {apiGroups: [example.com], apiVersions: [v1], operations: [UPDATE], resources: [databases]}
