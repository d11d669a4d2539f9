# The rights that a workload cluster's nodevet needs in its management cluster: it reads the Machines of one namespace.
#
#   kubectl apply -n NAMESPACE -f examples/management-cluster-rbac.yaml
#
# docs/install.md makes a kubeconfig of the token. Deleting the Secret revokes it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nodevet-machine-reader
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: nodevet-machine-reader
  annotations:
    kubernetes.io/service-account.name: nodevet-machine-reader
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodevet-machine-reader
rules:
  - apiGroups: [cluster.x-k8s.io, machine.openshift.io]
    resources: [machines]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodevet-machine-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodevet-machine-reader}
subjects:
  - {kind: ServiceAccount, name: nodevet-machine-reader}
