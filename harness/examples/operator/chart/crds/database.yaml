apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [gigabytes]
              properties:
                replicas: {type: integer, format: int32, minimum: 0, default: 1}
                gigabytes: {type: integer, format: int32, minimum: 1}
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                ready: {type: boolean}
                version: {type: string}
