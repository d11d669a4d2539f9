# The rules, in the order of their table.

- name: an-empty-address
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1}]
  write: {node: w0, addresses: InternalIP= Hostname=w0}
  expect: deny
  reason: Malformed

- name: pythons-none-as-a-host-name
  story: A script printed a missing value, and the text became the address.
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1}]
  write: {node: w0, addresses: InternalIP=10.0.0.1 Hostname=None}
  expect: deny
  reason: Malformed
  mentions: [None]

- name: null-and-nil-are-both-reported
  nodes: [{name: w0}]
  write: {node: w0, addresses: InternalIP=10.0.0.1 InternalDNS=null ExternalDNS=<nil>}
  expect: deny
  reason: Malformed
  mentions: ["null", <nil>]

- name: a-name-where-an-ip-belongs
  nodes: [{name: w0}]
  write: {node: w0, addresses: InternalIP=w0}
  expect: deny
  reason: Malformed

- name: a-placeholder-gets-no-certificate-though-listed
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1 Hostname=None}]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [None, 10.0.0.1]}
  expect: pending
  reason: Malformed

- name: loopback-unspecified-and-multicast
  nodes: [{name: w0}]
  write: {node: w0, addresses: "InternalIP=127.0.1.1 InternalIP=::1 InternalIP=0.0.0.0 InternalIP=224.0.0.18"}
  expect: deny
  reason: Reserved
  mentions: [127.0.1.1, "::1", 0.0.0.0, 224.0.0.18]

- name: the-api-services-ip
  story: The kubelet picks a Service IP off the interface where IPVS keeps them.
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1}]
  write: {node: w0, addresses: InternalIP=10.96.0.1}
  expect: deny
  reason: Reserved

- name: a-configured-service-network
  config: {networks: {service: [172.30.0.0/16]}}
  nodes: [{name: w0}]
  write: {node: w0, addresses: InternalIP=172.30.4.4}
  expect: deny
  reason: Reserved

- name: a-configured-service-network-adds-to-the-discovered-one
  config: {networks: {service: [172.30.0.0/16]}}
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1 InternalIP=10.96.0.1}]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, 10.96.0.1]}
  expect: pending
  reason: Reserved

- name: localhost-names
  nodes: [{name: w0}]
  write: {node: w0, addresses: InternalIP=10.0.0.1 Hostname=localhost.localdomain InternalDNS=localhost6}
  expect: deny
  reason: Reserved
  mentions: [localhost.localdomain, localhost6]

- name: a-wildcard
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1 InternalDNS=*.apps.example}]
  nodes: [{name: w0}]
  serving: {node: w0, sans: ["*.apps.example"]}
  expect: pending
  reason: Reserved

- name: service-names-though-the-machine-lists-them
  machines:
    - name: m0
      node: w0
      addresses: InternalIP=10.0.0.1 Hostname=kubernetes InternalDNS=kubernetes.default InternalDNS=db.shop.svc InternalDNS=vault.ops.svc.cluster.local
  nodes: [{name: w0}]
  write:
    node: w0
    addresses: InternalIP=10.0.0.1 Hostname=kubernetes InternalDNS=kubernetes.default InternalDNS=db.shop.svc InternalDNS=vault.ops.svc.cluster.local
  expect: deny
  reason: Reserved
  mentions: [kubernetes.default, db.shop.svc, vault.ops.svc.cluster.local]

- name: a-node-named-kubernetes
  machines: [{name: m0, node: kubernetes, addresses: InternalIP=10.0.0.1 Hostname=kubernetes}]
  nodes: [{name: kubernetes}]
  serving: {node: kubernetes, sans: [kubernetes]}
  expect: pending
  reason: Reserved

- name: the-api-endpoint-from-cluster-info
  objects:
    - &cluster-info
      apiVersion: v1
      kind: ConfigMap
      metadata: {namespace: kube-public, name: cluster-info}
      data:
        kubeconfig: |
          apiVersion: v1
          kind: Config
          clusters:
            - {name: "", cluster: {server: "https://cp0.lab.example:6443"}}
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1 InternalDNS=cp0.lab.example}]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [cp0.lab.example]}
  expect: pending
  reason: Reserved

- name: the-api-endpoint-is-the-nodes-own-name
  story: A single control-plane host serves the API under its own name.
  objects: [*cluster-info]
  machines: [{name: m0, node: cp0.lab.example, addresses: InternalIP=10.0.0.1 InternalDNS=cp0.lab.example}]
  nodes: [{name: cp0.lab.example}]
  serving: {node: cp0.lab.example, sans: [cp0.lab.example, 10.0.0.1]}
  expect: approve

- name: a-node-named-after-the-api-endpoint
  objects: [*cluster-info]
  config: {domains: [lab.example]}
  machines: [{name: m0, node: cp0.lab.example, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: cp0.lab.example}]
  serving: {node: cp0.lab.example, sans: [cp0.lab.example]}
  expect: pending
  reason: Reserved

- name: a-configured-reserved-name
  config: {reservedNames: [registry.lab.example]}
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1 InternalDNS=Registry.lab.example}]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [registry.lab.example]}
  expect: pending
  reason: Reserved

- name: another-machines-ip
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1}, {name: m1, addresses: InternalIP=10.0.0.2}]
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1}]
  write: {node: w0, addresses: InternalIP=10.0.0.2}
  expect: deny
  reason: Taken
  mentions: [10.0.0.2, m1]

- name: an-ip-on-both-machines-is-not-taken
  machines:
    - {name: m0, node: w0, addresses: InternalIP=10.0.0.1 InternalIP=172.17.0.1}
    - {name: m1, node: w1, addresses: InternalIP=10.0.0.2 InternalIP=172.17.0.1}
  nodes: [{name: w0}, {name: w1}]
  serving: {node: w0, sans: [10.0.0.1, 172.17.0.1]}
  expect: approve

- name: another-nodes-name
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0}, {name: w1}]
  serving: {node: w0, sans: [w0, w1]}
  expect: pending
  reason: Taken

- name: the-ip-of-a-ready-node-with-no-machine
  nodes: [{name: w1, addresses: InternalIP=10.0.0.2}]
  write: {node: w0, create: true, addresses: InternalIP=10.0.0.2 Hostname=w0}
  expect: deny
  reason: Taken
  mentions: [w1]

- name: the-ip-of-a-dead-node-is-reused
  story: The host is gone and DHCP has given its lease away, but nobody deleted the Node.
  nodes: [{name: gone, addresses: InternalIP=10.0.0.2, ready: false}]
  write: {node: w0, create: true, addresses: InternalIP=10.0.0.2 Hostname=w0}
  expect: allow

- name: a-renamed-host-registers-again
  story: Its Machine is still bound to the old name, whose Node has stopped reporting.
  machines: [{name: m0, node: old-name, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: old-name, addresses: InternalIP=10.0.0.1, ready: false}]
  write: {node: new-name, create: true, addresses: InternalIP=10.0.0.1 Hostname=new-name}
  expect: allow

- name: a-node-with-no-machine-claims-a-live-hosts-ip
  machines: [{name: m1, node: w1, addresses: InternalIP=10.0.0.2}]
  nodes: [{name: w1, addresses: InternalIP=10.0.0.2}]
  write: {node: w0, create: true, addresses: InternalIP=10.0.0.2 Hostname=w0}
  expect: deny
  reason: Taken

- name: an-ip-that-the-machine-does-not-list
  machines: [{name: rack1-m0, node: w0, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1}]
  write: {node: w0, addresses: InternalIP=10.0.0.77 InternalIP=10.0.0.1}
  expect: deny
  reason: NotOnMachine
  mentions: [10.0.0.77, rack1-m0, extraAddresses]

- name: a-wrong-ip-at-registration
  machines: [{name: m0, addresses: InternalIP=10.0.0.1 InternalDNS=w0.rack1.example}]
  write: {node: w0, create: true, addresses: InternalIP=10.0.0.77 Hostname=w0}
  expect: deny
  reason: NotOnMachine

- name: link-local-addresses
  nodes: [{name: w0}]
  write: {node: w0, addresses: "InternalIP=10.0.0.1 InternalIP=169.254.7.7 InternalIP=fe80::7"}
  expect: deny
  reason: ExcludedNetwork
  mentions: [169.254.7.7, "fe80::7"]

- name: an-excluded-network
  config: {networks: {excluded: [172.22.0.0/24]}}
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1 InternalIP=172.22.0.9}]
  nodes: [{name: w0}]
  write: {node: w0, addresses: InternalIP=10.0.0.1 InternalIP=172.22.0.9}
  expect: deny
  reason: ExcludedNetwork
  mentions: [networks.excluded]

- name: outside-the-allowed-networks
  config: {networks: {allowed: [10.0.0.0/24]}}
  nodes: [{name: w0}]
  write: {node: w0, by: cloud, addresses: InternalIP=10.0.0.1 ExternalIP=192.0.2.1}
  expect: deny
  reason: ExcludedNetwork
  mentions: [192.0.2.1, networks.allowed]

- name: network-rules-do-not-hold-up-a-certificate
  config: {networks: {primary: [10.0.0.0/24], excluded: [172.22.0.0/24]}}
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1 InternalIP=172.22.0.9}]
  nodes: [{name: w0, addresses: InternalIP=172.22.0.9}]
  serving: {node: w0, sans: [172.22.0.9]}
  expect: approve

- name: only-the-storage-nic
  story: The Machine lists both NICs, but the API server can reach only one.
  config: {networks: {primary: [10.0.0.0/24]}}
  machines: [{name: m0, node: w0, addresses: InternalIP=172.18.0.1 InternalIP=10.0.0.1}]
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1}]
  write: {node: w0, addresses: InternalIP=172.18.0.1 Hostname=w0}
  expect: deny
  reason: NotPrimary
  mentions: [172.18.0.1, 10.0.0.1]

- name: the-storage-nic-second
  config: {networks: {primary: [10.0.0.0/24]}}
  machines: [{name: m0, node: w0, addresses: InternalIP=172.18.0.1 InternalIP=10.0.0.1}]
  nodes: [{name: w0}]
  write: {node: w0, addresses: InternalIP=10.0.0.1 InternalIP=172.18.0.1}
  expect: allow

- name: a-host-with-no-leg-on-the-primary-network
  config: {networks: {primary: [10.0.0.0/24]}}
  machines: [{name: m0, node: edge, addresses: InternalIP=10.7.0.1}]
  nodes: [{name: edge}]
  write: {node: edge, addresses: InternalIP=10.7.0.1}
  expect: allow

- name: each-family-has-its-own-first-place
  config: {networks: {primary: [10.0.0.0/24]}}
  nodes: [{name: w0}]
  write: {node: w0, addresses: "InternalIP=fd00::1 InternalIP=10.0.0.1"}
  expect: allow

- name: the-wrong-ipv6-address-first
  config: {networks: {primary: [10.0.0.0/24, "fd00:1::/64"]}}
  nodes: [{name: w0}]
  write: {node: w0, addresses: "InternalIP=10.0.0.1 InternalIP=fd00:2::1 InternalIP=fd00:1::1"}
  expect: deny
  reason: NotPrimary

- name: ports-that-are-down-come-before-the-node-ip
  story: The cloud controller lists every port of the instance, with the one that is up last.
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1, annotations: {alpha.kubernetes.io/provided-node-ip: 10.0.0.1}}]
  write: {node: w0, by: cloud, addresses: InternalIP=10.1.0.1 InternalIP=10.2.0.1 InternalIP=10.0.0.1}
  expect: deny
  reason: NotPrimary

- name: a-configured-primary-overrides-the-node-ip
  config: {networks: {primary: [10.1.0.0/24]}}
  nodes: [{name: w0, annotations: {alpha.kubernetes.io/provided-node-ip: 10.0.0.1}}]
  write: {node: w0, by: cloud, addresses: InternalIP=10.1.0.1 InternalIP=10.0.0.1}
  expect: allow

- name: the-node-ip-proves-no-ownership
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0, annotations: {alpha.kubernetes.io/provided-node-ip: 10.0.0.77}}]
  write: {node: w0, addresses: InternalIP=10.0.0.77}
  expect: deny
  reason: NotOnMachine

- name: a-machine-is-required
  config: {nodesWithoutMachine: {admit: false}}
  write: {node: w0, create: true, addresses: InternalIP=10.0.0.1 Hostname=w0}
  expect: deny
  reason: NoMachine
  mentions: [nodesWithoutMachine]

- name: the-first-rule-gives-the-reason
  story: The address is another Machine's, not on this one, and excluded.
  config: {networks: {excluded: [10.0.0.2]}}
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1}, {name: m1, addresses: InternalIP=10.0.0.2}]
  nodes: [{name: w0}]
  write: {node: w0, addresses: InternalIP=10.0.0.1 InternalIP=10.0.0.2}
  expect: deny
  reason: Taken

- name: every-violation-is-listed
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1}, {name: m1, addresses: InternalIP=10.0.0.2}]
  nodes: [{name: w0}]
  write: {node: w0, addresses: InternalIP=10.0.0.2 InternalIP=10.0.0.77 InternalIP=127.0.0.1 Hostname=None}
  expect: deny
  mentions: [Taken, NotOnMachine, Reserved, Malformed]

- name: a-csrs-event-puts-no-machine-first
  nodes: [{name: w0}]
  serving: {node: w0, sans: [localhost, 10.0.0.1]}
  expect: pending
  reason: NoMachine
