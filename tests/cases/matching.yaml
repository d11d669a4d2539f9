# Finding a node's Machine. A Node stored with no addresses keeps the last step from hiding a fault in an earlier one.

- name: noderef-comes-before-provider-id
  machines:
    - {name: bound, node: w0, addresses: InternalIP=10.0.0.1}
    - {name: same-id, providerID: "lab://w0", addresses: InternalIP=10.0.0.2}
  nodes: [{name: w0, providerID: "lab://w0"}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: approve
  matched: bound

- name: of-two-noderefs-the-deleted-machine-loses
  story: A host is replaced under its old name while the old Machine still drains.
  machines:
    - {name: old, node: w0, providerID: "lab://old", deleting: true, addresses: InternalIP=10.0.0.1}
    - {name: new, node: w0, providerID: "lab://new", addresses: InternalIP=10.0.0.2}
  nodes: [{name: w0, providerID: "lab://old"}]
  serving: {node: w0, sans: [w0, 10.0.0.2]}
  expect: approve
  matched: new

- name: a-draining-machine-still-vouches-for-its-node
  machines: [{name: old, node: w0, deleting: true, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: approve

- name: of-two-noderefs-provider-id-decides
  machines:
    - {name: first, node: w0, providerID: "lab://a", addresses: InternalIP=10.0.0.1}
    - {name: second, node: w0, providerID: "lab://b", addresses: InternalIP=10.0.0.2}
  nodes: [{name: w0, providerID: "lab://b"}]
  serving: {node: w0, sans: [w0, 10.0.0.2]}
  expect: approve
  matched: second

- name: two-noderefs-are-not-settled-by-a-later-step
  machines:
    - {name: first, node: w0, addresses: InternalIP=10.0.0.1 InternalDNS=w0}
    - {name: second, node: w0, addresses: InternalIP=10.0.0.2}
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: pending
  reason: AmbiguousMachine

- name: provider-id-comes-before-name
  machines:
    - {name: same-id, api: capi, providerID: "lab://w0", addresses: InternalIP=10.0.0.1}
    - {name: same-name, addresses: InternalIP=10.0.0.2 InternalDNS=w0}
  nodes: [{name: w0, providerID: "lab://w0"}]
  serving: {node: w0, sans: [10.0.0.1]}
  expect: approve
  matched: same-id

- name: one-provider-id-on-two-machines
  machines:
    - {name: first, providerID: "lab://w0", addresses: InternalIP=10.0.0.1}
    - {name: second, providerID: "lab://w0", addresses: InternalIP=10.0.0.2}
  nodes: [{name: w0, providerID: "lab://w0"}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: pending
  reason: AmbiguousMachine

- name: create-is-matched-by-its-own-provider-id
  machines: [{name: m0, providerID: "lab://w0", addresses: InternalIP=10.0.0.1}]
  write: {node: w0, create: true, providerID: "lab://w0", addresses: InternalIP=10.0.0.9}
  expect: deny
  reason: NotOnMachine
  matched: m0

- name: provider-id-skips-a-bound-machine
  story: A kubelet sets its own first providerID, so it can copy another host's.
  machines: [{name: m1, node: w1, providerID: "lab://w1", addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0, providerID: "lab://w1"}]
  serving: {node: w0, sans: [10.0.0.1]}
  expect: pending
  reason: NoMachine

- name: name-equals-hostname
  machines: [{name: m0, addresses: InternalIP=10.0.0.1 Hostname=w0}]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: approve

- name: name-equals-external-dns
  machines: [{name: m0, addresses: InternalIP=10.0.0.1 ExternalDNS=w0.cloud.example}]
  nodes: [{name: w0.cloud.example}]
  serving: {node: w0.cloud.example, sans: [w0.cloud.example, 10.0.0.1]}
  expect: approve

- name: name-equals-the-machines-own-name
  story: vSphere Machines list no Hostname.
  machines: [{name: w0, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: approve

- name: names-ignore-case-and-a-trailing-dot
  machines: [{name: m0, addresses: InternalIP=10.0.0.1 InternalDNS=W0.Rack1.EXAMPLE.}]
  nodes: [{name: w0.rack1.example}]
  serving: {node: w0.rack1.example, sans: [w0.RACK1.example, 10.0.0.1]}
  expect: approve

- name: exact-name-beats-short-form
  machines:
    - {name: long, addresses: InternalIP=10.0.0.1 InternalDNS=w0.rack1.example}
    - {name: exact, addresses: InternalIP=10.0.0.2 InternalDNS=w0}
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, 10.0.0.2]}
  expect: approve
  matched: exact

- name: short-node-finds-fqdn-machine
  story: Inspection recorded the FQDN, and the kubelet goes by the short name.
  machines: [{name: m0, addresses: InternalIP=10.0.0.1 InternalDNS=worker-0.ostest.test.metalkube.org}]
  nodes: [{name: worker-0}]
  serving: {node: worker-0, sans: [worker-0, 10.0.0.1]}
  expect: approve

- name: fqdn-node-finds-short-machine
  machines: [{name: m0, api: capi, addresses: InternalIP=10.0.0.1 InternalDNS=w0}]
  nodes: [{name: w0.dhcp.example}]
  serving: {node: w0.dhcp.example, sans: [w0.dhcp.example, 10.0.0.1]}
  expect: approve

- name: short-name-of-two-machines
  machines:
    - {name: north, addresses: InternalIP=10.0.0.1 InternalDNS=w0.north.example}
    - {name: south, addresses: InternalIP=10.0.0.2 InternalDNS=w0.south.example}
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: pending
  reason: AmbiguousMachine

- name: different-fqdns-do-not-match
  machines: [{name: m0, addresses: InternalIP=10.0.0.1 InternalDNS=w0.ec2.internal}]
  nodes: [{name: w0.dhcp.example}]
  serving: {node: w0.dhcp.example, sans: [10.0.0.1]}
  expect: pending
  reason: NoMachine

- name: different-fqdns-match-under-a-known-domain
  config: {domains: [dhcp.example]}
  machines: [{name: m0, addresses: InternalIP=10.0.0.1 InternalDNS=w0.ec2.internal}]
  nodes: [{name: w0.dhcp.example}]
  serving: {node: w0.dhcp.example, sans: [w0.dhcp.example, 10.0.0.1]}
  expect: approve

- name: a-prefix-is-no-match
  machines: [{name: worker-10, addresses: InternalIP=10.0.0.10 InternalDNS=worker-10.rack1.example}]
  nodes: [{name: worker-1}]
  serving: {node: worker-1, sans: [worker-1, 10.0.0.10]}
  expect: pending
  reason: NoMachine

- name: name-skips-a-machine-being-deleted
  machines: [{name: m0, deleting: true, addresses: InternalIP=10.0.0.1 InternalDNS=w0}]
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: pending
  reason: NoMachine

- name: name-skips-a-bound-machine
  machines: [{name: m0, node: w1, addresses: InternalIP=10.0.0.1 InternalDNS=w0}]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: pending
  reason: NoMachine

- name: addresses-find-a-nameless-machine
  machines: [{name: m0, api: capi, addresses: InternalIP=10.0.0.1 ExternalIP=192.0.2.1}]
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1 ExternalIP=192.0.2.1 Hostname=w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1, 192.0.2.1]}
  expect: approve
  matched: m0

- name: addresses-must-all-be-on-the-machine
  machines: [{name: m0, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1 InternalIP=10.0.0.2}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: pending
  reason: NoMachine

- name: addresses-come-from-the-node-not-the-csr
  machines: [{name: m0, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0, addresses: Hostname=w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: pending
  reason: NoMachine

- name: addresses-skip-a-machine-that-another-node-matches
  machines: [{name: m1, addresses: InternalIP=10.0.0.1 InternalDNS=w1}]
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1}, {name: w1}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: pending

- name: addresses-skip-a-bound-machine
  machines: [{name: m1, node: w1, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: pending
  reason: NoMachine

- name: addresses-on-two-machines
  machines: [{name: first, addresses: InternalIP=10.0.0.1}, {name: second, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: pending
  reason: AmbiguousMachine

- name: create-is-matched-by-its-own-addresses
  config: {nodesWithoutMachine: {admit: false}}
  machines: [{name: m0, addresses: InternalIP=10.0.0.1}]
  write: {node: w0, create: true, addresses: InternalIP=10.0.0.1 Hostname=w0}
  expect: allow
  matched: m0

- name: mirrors-are-one-host
  machines:
    - {name: m0, node: w0, providerID: "lab://w0", authoritative: MachineAPI, addresses: InternalIP=10.0.0.1}
    - {name: m0, node: w0, api: capi, addresses: InternalIP=10.0.0.1}
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: approve

- name: the-authoritative-mirror-gives-the-addresses
  machines:
    - {name: m0, node: w0, authoritative: ClusterAPI, addresses: InternalIP=10.0.0.1}
    - {name: m0, node: w0, api: capi, addresses: InternalIP=10.0.0.2}
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, 10.0.0.2]}
  expect: approve

- name: the-other-mirror-vouches-for-nothing
  machines:
    - {name: m0, node: w0, authoritative: MachineAPI, addresses: InternalIP=10.0.0.1}
    - {name: m0, node: w0, api: capi, addresses: InternalIP=10.0.0.2}
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, 10.0.0.2]}
  expect: pending
  reason: NotOnMachine

- name: namesakes-with-different-provider-ids-are-two-hosts
  machines:
    - {name: m0, providerID: "lab://a", addresses: InternalIP=10.0.0.1 InternalDNS=w0}
    - {name: m0, api: capi, providerID: "lab://b", addresses: InternalIP=10.0.0.1 InternalDNS=w0}
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: pending
  reason: AmbiguousMachine

- name: namesakes-in-one-api-are-two-hosts
  machines:
    - {name: m0, addresses: InternalIP=10.0.0.1 InternalDNS=w0}
    - {name: m0, namespace: default, addresses: InternalIP=10.0.0.1 InternalDNS=w0}
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: pending
  reason: AmbiguousMachine

- name: another-clusters-machine-is-not-this-nodes
  story: A management cluster holds a workload cluster's Machine whose node has the same name as one of its own.
  machines: [{name: guest, api: capi, node: w0, providerID: "lab://guest", addresses: InternalIP=10.9.0.1}]
  nodes: [{name: w0, providerID: "lab://w0"}]
  write: {node: w0, addresses: InternalIP=10.0.0.1 Hostname=w0}
  expect: allow
