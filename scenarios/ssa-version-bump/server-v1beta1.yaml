apiVersion: policy.linkerd.io/v1beta1
kind: Server
metadata:
  name: web
spec:
  port: http
  proxyProtocol: HTTP/1
