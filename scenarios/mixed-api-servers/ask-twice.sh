kubectl get --raw /apis/resource.k8s.io/v1/deviceclasses
kubectl get --raw /apis/resource.k8s.io/v1/deviceclasses
