apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - secretbox: {keys: [{name: only, secret: ZXhhbXBsZS1vbmx5LW9sZC0tLS0tLS0tLS0tLS0tLS0=}]}
      - identity: {}
