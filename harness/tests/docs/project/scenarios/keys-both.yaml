apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [podtemplates, secrets]
    providers:
      - aesgcm:
          keys:
            - {name: new, secret: ZXhhbXBsZS1vbmx5LW5ldy0tLS0tLS0tLS0tLS0tLS0=}
            - {name: old, secret: ZXhhbXBsZS1vbmx5LW9sZC0tLS0tLS0tLS0tLS0tLS0=}
      - identity: {}
