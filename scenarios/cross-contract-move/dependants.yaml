apiVersion: cluster.x-k8s.io/v1beta1
kind: Machine
metadata:
  name: shop-worker
  ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, name: shop, uid: "${skewer.uid}"}
spec:
  clusterName: shop
---
apiVersion: v1
kind: Secret
metadata:
  name: shop-kubeconfig
  ownerReferences:
    - {apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, name: shop, uid: "${skewer.uid}"}
