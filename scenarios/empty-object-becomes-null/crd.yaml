apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: lanterns.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Lantern, plural: lanterns}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer}
                dimmer:
                  type: object
                  properties:
                    level: {type: integer}
