apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubefed-controller-manager
spec:
  selector:
    matchLabels: {app: kubefed}
  template:
    metadata:
      labels: {app: kubefed}
    spec:
      containers:
        - {name: manager, image: "kubefed.invalid/manager:1"}
