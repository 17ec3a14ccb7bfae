apiVersion: skewer/v1
kind: Scenario
title: After a switch to server-side apply, a removed field stays
source: https://github.com/kubernetes/kubernetes/issues/99003
description: >
  A manager that applies the values already there only shares them with kubectl-client-side-apply, whose
  claim then keeps them alive. kubectl hands that claim over with an extra patch, which has no effect in
  a dry-run and is no part of a plain apply request.
symptom: >
  A field that was deleted from the manifest stays in the cluster, owned by `kubectl-client-side-apply`.
  kubectl diff shows nothing, yet a real kubectl apply --server-side removes the field.
affects: 1.29 to 1.34; the client decides the outcome
workaround: >
  Run kubectl apply --server-side once, with the new manager's name as --field-manager. This does nothing
  for an object that came from kubectl create.
steps:
  - name: Client-side apply creates the object
    kubectl: {args: [apply, -f, before.yaml]}
  - name: A controller adopts it, and even with force only shares its fields
    apply: {file: before.yaml, manager: deployer, force: true}
    expect: {owners: {.data.finish: [deployer, kubectl-client-side-apply]}}
  - name: It drops a key, which stays
    apply: {file: after.yaml, manager: deployer, force: true}
    expect: {object: {data: {finish: matte}}, owners: {.data.finish: kubectl-client-side-apply}}
  - name: kubectl's dry-run keeps the key too
    kubectl:
      args: [apply, --server-side, --field-manager=deployer, --dry-run=server, -f, after.yaml, -o, "jsonpath={.data}"]
    expect: {object: {finish: matte}}
  - name: And its diff is empty
    kubectl: {args: [diff, --server-side, --field-manager=deployer, -f, after.yaml]}
    expect: {exit: 0}

  - name: "Workaround: a real apply with kubectl, which does what neither preview showed"
    kubectl: &drop {args: [apply, --server-side, --field-manager=deployer, -f, after.yaml]}
  - get: {file: after.yaml}
    expect: {absent: .data.finish, managers: deployer}

  - name: Start again, from kubectl create
    delete: {file: after.yaml}
  - kubectl: {args: [create, -f, before.yaml]}
  - kubectl: {args: [apply, --server-side, --field-manager=deployer, -f, before.yaml]}
  - kubectl: *drop
  - name: kubectl does not hand over that manager's claim
    get: {file: after.yaml}
    expect: {object: {data: {finish: matte}}, owners: {.data.finish: kubectl-create}}
