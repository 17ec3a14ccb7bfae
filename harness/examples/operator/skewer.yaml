apiVersion: skewer/v1
kind: Project
kubernetes: ["1.34"]
mask:
  - {kind: Secret, path: .data.password}
