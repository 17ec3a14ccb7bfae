apiVersion: apps/v1
kind: Deployment
metadata:
  name: database-operator
spec:
  selector:
    matchLabels: {app: database-operator}
  template:
    metadata:
      labels: {app: database-operator}
    spec:
      serviceAccountName: database-operator
      containers:
        - name: operator
          image: example.com/database-operator:{{ .Values.tag | default .Chart.AppVersion }}
          args: [--listen, "0.0.0.0:9443", --cert-dir, /tls]
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes:
        # In a real cluster, cert-manager would fill this Secret and the webhook's caBundle.
        - {name: tls, secret: {secretName: database-operator-tls}}
