apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sextants.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Sextant, plural: sextants}
  versions:
    - name: v1beta1
      served: true
      storage: false
      subresources: {status: {}}
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {size: {type: integer}}}
            status: {type: object, properties: {phase: {type: string}}}
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: *schema
