# A made-up kubeadm cluster with no Machines, cut down to the fields that nodevet reads.
# Each host has a storage NIC, and worker-4 lists it first.
#
#   nodevet suggest -f examples/kubeadm.yaml
apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata: {name: worker-1.example.org}
  status:
    conditions: [{type: Ready, status: "True"}]
    addresses:
    - {type: InternalIP, address: 10.20.0.11}
    - {type: InternalIP, address: 10.99.0.11}
    - {type: Hostname, address: worker-1.example.org}
- apiVersion: v1
  kind: Node
  metadata: {name: worker-2.example.org}
  status:
    conditions: [{type: Ready, status: "True"}]
    addresses:
    - {type: InternalIP, address: 10.20.0.12}
    - {type: InternalIP, address: 10.99.0.12}
    - {type: Hostname, address: worker-2.example.org}
- apiVersion: v1
  kind: Node
  metadata: {name: worker-3.example.org}
  status:
    conditions: [{type: Ready, status: "True"}]
    addresses:
    - {type: InternalIP, address: 10.20.0.13}
    - {type: InternalIP, address: 10.99.0.13}
    - {type: Hostname, address: worker-3.example.org}
- apiVersion: v1
  kind: Node
  metadata: {name: worker-4.example.org}
  status:
    conditions: [{type: Ready, status: "True"}]
    addresses:
    - {type: InternalIP, address: 10.99.0.14}
    - {type: InternalIP, address: 10.20.0.14}
    - {type: Hostname, address: worker-4.example.org}
kind: List
