apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: beacons.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Beacon, plural: beacons}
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
                target:
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    name: {type: string}
                    zone: {type: string, default: north}
