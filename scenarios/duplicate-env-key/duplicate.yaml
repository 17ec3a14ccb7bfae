apiVersion: apps/v1
kind: Deployment
metadata:
  name: mixer
spec:
  selector:
    matchLabels: {app: mixer}
  template:
    metadata:
      labels: {app: mixer}
    spec:
      containers:
        - name: app
          image: example.com/app:1
          env:
            - {name: MODE, value: fast}
            - {name: MODE, value: slow}
