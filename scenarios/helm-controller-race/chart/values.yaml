scope: Namespaced
