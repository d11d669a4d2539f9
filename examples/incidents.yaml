# A made-up cluster with one incident on each host, cut down to the fields that nodevet reads.
# The API server reaches nodes on 172.16.0.0/24.
#
#   nodevet audit -f examples/incidents.yaml
#   nodevet explain node/worker-1 -f examples/incidents.yaml
apiVersion: v1
items:

# worker-0 asks to join under its short name, while its Machine lists only the FQDN. That is approved.
- apiVersion: machine.openshift.io/v1beta1
  kind: Machine
  metadata: {name: ostest-worker-0, namespace: openshift-machine-api, creationTimestamp: "2026-03-02T09:00:00Z"}
  status:
    addresses:
    - {type: InternalIP, address: 172.16.0.20}
    - {type: InternalDNS, address: worker-0.ostest.test.metalkube.org}
- apiVersion: certificates.k8s.io/v1
  kind: CertificateSigningRequest
  metadata: {name: csr-join, creationTimestamp: "2026-03-02T09:12:00Z"}
  spec:
    signerName: kubernetes.io/kube-apiserver-client-kubelet
    username: system:serviceaccount:openshift-machine-config-operator:node-bootstrapper
    groups: [system:serviceaccounts, system:authenticated]
    usages: [digital signature, client auth]
    request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlIeE1JR1lBZ0VBTURZeEZUQVRCZ05WQkFvTURITjVjM1JsYlRwdWIyUmxjekVkTUJzR0ExVUVBd3dVYzNsegpkR1Z0T201dlpHVTZkMjl5YTJWeUxUQXdXVEFUQmdjcWhrak9QUUlCQmdncWhrak9QUU1CQndOQ0FBUis0RFZkCkNNYUJhbk81R2tTRkdtUGNCMDZoNjBzSjVBREM2QW5mSHoyOGxGZXhPK1JIUmRtVXYrV05tbXBHd3B1Qit0ZmsKL2s3VnFwUUErWVp2dGFkT29BQXdDZ1lJS29aSXpqMEVBd0lEU0FBd1JRSWhBT2NWZm80dmplZFJyVDBMMEdBVQp1NjlTc2dxQUwvSXJZb1dBRWoxV1hkUE9BaUFnTEpNQzljR3Q1c1dXajRLZzVtVWtJS05pbVVqZUlmR3RVRlp1Ckw3YmUxQT09Ci0tLS0tRU5EIENFUlRJRklDQVRFIFJFUVVFU1QtLS0tLQo=

# worker-1 lists its storage NIC first, so `kubectl exec` hangs.
- apiVersion: machine.openshift.io/v1beta1
  kind: Machine
  metadata: {name: ostest-worker-1, namespace: openshift-machine-api, creationTimestamp: "2026-03-02T09:00:00Z"}
  status:
    nodeRef: {kind: Node, name: worker-1}
    addresses:
    - {type: InternalIP, address: 172.17.5.21}
    - {type: InternalIP, address: 172.16.0.21}
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-1
    annotations: {alpha.kubernetes.io/provided-node-ip: 172.16.0.21}
  status:
    conditions: [{type: Ready, status: "True"}]
    addresses:
    - {type: InternalIP, address: 172.17.5.21}
    - {type: InternalIP, address: 172.16.0.21}
    - {type: Hostname, address: worker-1}

# For worker-2, the cloud lists NICs that the host never brought up.
- apiVersion: machine.openshift.io/v1beta1
  kind: Machine
  metadata: {name: ostest-worker-2, namespace: openshift-machine-api, creationTimestamp: "2026-03-02T09:00:00Z"}
  status:
    nodeRef: {kind: Node, name: worker-2}
    addresses:
    - {type: InternalIP, address: 192.168.7.2}
    - {type: InternalIP, address: 192.168.8.2}
    - {type: InternalIP, address: 172.16.0.22}
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-2
    annotations: {alpha.kubernetes.io/provided-node-ip: 172.16.0.22}
  status:
    conditions: [{type: Ready, status: "True"}]
    addresses:
    - {type: InternalIP, address: 192.168.7.2}
    - {type: InternalIP, address: 192.168.8.2}
    - {type: InternalIP, address: 172.16.0.22}
    - {type: Hostname, address: worker-2}

# The kubelet of worker-3 picked a Service's IP off an interface.
- apiVersion: machine.openshift.io/v1beta1
  kind: Machine
  metadata: {name: ostest-worker-3, namespace: openshift-machine-api, creationTimestamp: "2026-03-02T09:00:00Z"}
  status:
    nodeRef: {kind: Node, name: worker-3}
    addresses:
    - {type: InternalIP, address: 172.16.0.23}
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-3
    annotations: {alpha.kubernetes.io/provided-node-ip: 172.16.0.23}
  status:
    conditions: [{type: Ready, status: "True"}]
    addresses:
    - {type: InternalIP, address: 10.96.0.1}
    - {type: Hostname, address: worker-3}
- apiVersion: networking.k8s.io/v1
  kind: ServiceCIDR
  metadata: {name: kubernetes}
  spec: {cidrs: [10.96.0.0/16]}

# On worker-4, a script printed a missing value as the host name.
- apiVersion: machine.openshift.io/v1beta1
  kind: Machine
  metadata: {name: ostest-worker-4, namespace: openshift-machine-api, creationTimestamp: "2026-03-02T09:00:00Z"}
  status:
    nodeRef: {kind: Node, name: worker-4}
    addresses:
    - {type: InternalIP, address: 172.16.0.24}
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-4
    annotations: {alpha.kubernetes.io/provided-node-ip: 172.16.0.24}
  status:
    conditions: [{type: Ready, status: "True"}]
    addresses:
    - {type: InternalIP, address: 172.16.0.24}
    - {type: Hostname, address: None}

# worker-5 is healthy, but asks for a serving certificate with its neighbour's IP, 172.16.0.24.
- apiVersion: machine.openshift.io/v1beta1
  kind: Machine
  metadata: {name: ostest-worker-5, namespace: openshift-machine-api, creationTimestamp: "2026-03-02T09:00:00Z"}
  status:
    nodeRef: {kind: Node, name: worker-5}
    addresses:
    - {type: InternalIP, address: 172.16.0.25}
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-5
    annotations: {alpha.kubernetes.io/provided-node-ip: 172.16.0.25}
  status:
    conditions: [{type: Ready, status: "True"}]
    addresses:
    - {type: InternalIP, address: 172.16.0.25}
    - {type: Hostname, address: worker-5}
- apiVersion: certificates.k8s.io/v1
  kind: CertificateSigningRequest
  metadata: {name: csr-neighbour, creationTimestamp: "2026-03-02T09:12:00Z"}
  spec:
    signerName: kubernetes.io/kubelet-serving
    username: system:node:worker-5
    groups: [system:nodes, system:authenticated]
    usages: [digital signature, server auth]
    request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlJQkhUQ0J4QUlCQURBMk1SVXdFd1lEVlFRS0RBeHplWE4wWlcwNmJtOWtaWE14SFRBYkJnTlZCQU1NRkhONQpjM1JsYlRwdWIyUmxPbmR2Y210bGNpMDFNRmt3RXdZSEtvWkl6ajBDQVFZSUtvWkl6ajBEQVFjRFFnQUUzd3owCktzWjUybnZWMkp5VU5GRjlZNVdJcngrTW9TUjhPdzk4MlJ5Vzdxc2x2ZHZaWVZsNGVuWWVydVpLa1hUUE4wbzQKWEpFK1hYZ1hVajNRaTNiKzNLQXNNQ29HQ1NxR1NJYjNEUUVKRGpFZE1Cc3dHUVlEVlIwUkJCSXdFSUlJZDI5eQphMlZ5TFRXSEJLd1FBQmd3Q2dZSUtvWkl6ajBFQXdJRFNBQXdSUUlnTlBRemlFcElnbEJaY0MrZHdDZlZraEUwCkpKdmxWVHNHNDBHNUxwNUpLRzBDSVFDbXBHNTBVRnNlVy9UMHJyNFkzZERLSzF6dysxWHNnYVl0YU9MU3RVS0EKYXc9PQotLS0tLUVORCBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0K

kind: List
