apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata:
  name: shop
  finalizers: [cluster.cluster.x-k8s.io]
spec:
  infrastructureRef:
    apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: DockerCluster
    name: shop
    namespace: default
