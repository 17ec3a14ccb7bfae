apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kubefedconfigs.core.kubefed.io
spec:
  group: core.kubefed.io
  scope: Namespaced
  names: {kind: KubeFedConfig, plural: kubefedconfigs, singular: kubefedconfig}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                scope: {type: string}
