apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: turbines.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Turbine, plural: turbines}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        url: https://127.0.0.1:1/convert # never called, since no Turbine exists
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
