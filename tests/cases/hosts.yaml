# Which host is this node, among Machines that are stale, doubled, another cluster's, or a copy of what a guest says.

- name: a-rebuilt-host-takes-over-from-a-stale-machine
  story: The old Machine was never deleted.
  machines:
    - &old {name: old, node: w0, providerID: "lab://old", addresses: InternalIP=10.0.0.1 Hostname=w0}
    - {name: new, providerID: "lab://new", addresses: InternalIP=10.0.0.2 InternalDNS=w0.lab.example}
  write: {node: w0, create: true, providerID: "lab://new", addresses: InternalIP=10.0.0.2 Hostname=w0}
  expect: allow
  matched: new
  then:
    - {serving: {node: w0, sans: [w0, 10.0.0.2]}, expect: approve}
    - {serving: {node: w0, sans: [w0, 10.0.0.1]}, expect: pending, reason: Taken, mentions: [if it is stale]}

- name: a-provider-id-alone-does-not-take-over
  machines: [*old, {name: joining, providerID: "lab://new", addresses: InternalIP=10.0.0.2 Hostname=w7}]
  write: {node: w0, create: true, providerID: "lab://new", addresses: InternalIP=10.0.0.2 Hostname=w0}
  expect: deny
  reason: Taken
  matched: old

- name: a-name-alone-does-not-take-over
  machines:
    - {name: old, node: w0, providerID: "lab://old", deleting: true, addresses: InternalIP=10.0.0.1}
    - {name: new, providerID: "lab://new", addresses: InternalIP=10.0.0.2 Hostname=w0}
  nodes: [{name: w0, providerID: "lab://old", addresses: InternalIP=10.0.0.1}]
  serving: {node: w0, sans: [10.0.0.1]}
  expect: approve
  matched: old

- name: a-draining-node-keeps-its-machine-though-the-next-is-bound
  machines:
    - {name: old, node: w0, providerID: "lab://old", deleting: true, addresses: InternalIP=10.0.0.1}
    - {name: new, node: w0, providerID: "lab://new", addresses: InternalIP=10.0.0.2}
  nodes: [{name: w0, providerID: "lab://old", addresses: InternalIP=10.0.0.1}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: approve
  matched: old

- name: a-node-that-contradicts-its-machine-gets-nothing-more
  config: {extraAddresses: [{nodes: "*", networks: [10.5.0.0/24]}], nodesWithoutMachine: {approveIn: [10.0.0.0/8]}}
  machines: [*old]
  nodes: [{name: w0, providerID: "lab://made-up", addresses: InternalIP=10.0.0.1}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: pending
  reason: NotOnMachine
  mentions: [another providerID]
  then:
    - {write: {node: w0, addresses: InternalIP=10.0.0.1 Hostname=w0}, expect: allow}
    - {write: {node: w0, addresses: InternalIP=10.0.0.1 InternalIP=10.5.0.1}, expect: deny, reason: NotOnMachine}

- name: a-provider-ids-case-does-not-matter
  machines: [{name: m0, api: capi, node: w0, providerID: "azure:///resourceGroups/PROD/vm/w0", addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0, providerID: "azure:///resourcegroups/prod/vm/w0"}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: approve

- name: a-machine-that-was-restored-twice
  machines:
    - {name: m0, node: w0, providerID: "lab://0", addresses: InternalIP=10.0.0.1}
    - {name: m0-restored, node: w0, providerID: "lab://0", addresses: InternalIP=10.0.0.1}
  nodes: [{name: w0, providerID: "lab://0"}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: approve

- name: a-tenants-machines-neither-vouch-nor-take
  config: {extraAddresses: [{nodes: w0, networks: [10.5.0.0/24]}]}
  machines:
    - &cp {name: cp, api: capi, cluster: mgmt, node: cp, providerID: "lab://cp", addresses: InternalIP=10.0.0.9}
    - {name: m0, api: capi, cluster: mgmt, addresses: InternalIP=10.0.0.1 Hostname=w0}
    - {name: t0, api: capi, cluster: tenant, node: w0, addresses: InternalIP=10.9.0.1 InternalIP=10.5.0.1 Hostname=w0}
    - {name: t1, api: capi, cluster: mgmt, namespace: other, addresses: InternalIP=10.9.0.2 Hostname=w1}
  nodes: [&cp-node {name: cp, providerID: "lab://cp"}, {name: w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1, 10.5.0.1]}
  expect: approve
  matched: m0
  then:
    - {serving: {node: w0, sans: [10.9.0.1]}, expect: pending, reason: NotOnMachine}
    - {client: {node: w1}, expect: pending, reason: NoMachine}

- name: nothing-tells-which-cluster-is-ours
  machines:
    - {name: a0, api: capi, cluster: a, addresses: InternalIP=10.0.0.1 Hostname=w0}
    - {name: b0, api: capi, cluster: b, addresses: InternalIP=10.9.0.1 Hostname=w1}
  client: {node: w0}
  expect: pending
  reason: NoMachine
  mentions: [--machine-selector]
  then:
    - {write: {node: w0, create: true, addresses: InternalIP=10.0.0.1 Hostname=w0}, expect: allow}
    - {serving: {node: w0, sans: [w0, 10.0.0.1]}, expect: pending, reason: NoMachine, mentions: [--machine-selector]}

- name: two-clusters-tie
  machines: [*cp, {name: twin, api: capi, cluster: twin, node: cp, providerID: "lab://cp", addresses: InternalIP=10.0.0.9}]
  nodes: [*cp-node]
  serving: {node: cp, sans: [10.0.0.9]}
  expect: pending
  reason: NoMachine
  mentions: [--machine-selector]

- name: openshifts-one-hosted-cluster-is-not-its-own
  machines:
    - {name: cp, node: cp, providerID: "lab://cp", addresses: InternalIP=10.0.0.9}
    - {name: guest, api: capi, namespace: clusters-guest, cluster: guest, addresses: InternalDNS=w0}
  nodes: [*cp-node]
  client: {node: w0}
  expect: pending
  reason: NoMachine

- name: a-noderef-holds-a-name-that-its-machine-does-not-list
  machines: [{name: bound, node: w0, addresses: InternalIP=10.0.0.1}, {name: new, addresses: Hostname=w0}]
  client: {node: w0}
  expect: pending
  reason: MachineBound

- name: a-machine-gives-one-identity
  story: nodevet restarts between the requests.
  machines: [{name: m0, addresses: InternalDNS=w0.lab.example}, {name: m1, addresses: InternalDNS=w1}]
  client: {node: w0.lab.example}
  expect: approve
  then:
    - {client: {node: w0}, expect: pending, reason: MachineBound, mentions: [w0.lab.example]}
    - {client: {node: w0.lab.example}, expect: approve}
    - {client: {node: w1}, expect: approve}

- name: a-guest-reports-its-neighbours-addresses
  machines:
    - {name: m0, node: w0, addresses: "InternalIP=10.0.0.1 InternalIP=10.0.0.2 InternalIP=fd00::2 ExternalIP=192.0.2.3 Hostname=w1"}
  nodes:
    - {name: w0, addresses: InternalIP=10.0.0.1}
    - {name: w1, addresses: "InternalIP=10.0.0.2 InternalIP=fd00::2"}
    - {name: w2, addresses: ExternalIP=192.0.2.3}
  serving: {node: w0, sans: [10.0.0.2]}
  expect: pending
  reason: Taken
  mentions: [Node w1]
  then:
    - {serving: {node: w0, sans: ["fd00::2"]}, expect: pending, reason: Taken}
    - {serving: {node: w0, sans: [192.0.2.3]}, expect: pending, reason: Taken}
    - {serving: {node: w0, sans: [w1]}, expect: pending, reason: Taken}
    - {serving: {node: w0, sans: [w0, 10.0.0.1]}, expect: approve}

- name: a-dead-nodes-ip-goes-to-the-machine-that-lists-it
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0}, {name: gone, addresses: InternalIP=10.0.0.1, ready: false}]
  serving: {node: w0, sans: [10.0.0.1]}
  expect: approve

- name: a-shared-grant-frees-a-dialled-ip
  config: {extraAddresses: [{nodes: "w*", networks: [10.0.0.100], shared: true}]}
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1 InternalIP=10.0.0.100}]
  nodes: [{name: w0}, {name: w1, addresses: InternalIP=10.0.0.100}]
  serving: {node: w0, sans: [10.0.0.1, 10.0.0.100]}
  expect: approve

- name: a-bridge-ip-that-no-node-leads-with-is-admitted
  nodes:
    - {name: w1, addresses: InternalIP=10.0.0.2 InternalIP=172.17.0.1}
    - {name: w2, addresses: InternalIP=10.0.0.3 InternalIP=172.17.0.1}
  write: {node: w0, create: true, addresses: InternalIP=172.17.0.1 InternalIP=10.0.0.1}
  expect: deny
  reason: Taken
  then:
    - {write: {node: w0, create: true, addresses: InternalIP=10.0.0.1 InternalIP=172.17.0.1}, expect: allow}

- name: a-guest-reports-its-neighbours-short-name
  machines:
    - {name: m0, node: w0.lab.example, addresses: InternalIP=10.0.0.1 InternalDNS=w1}
    - {name: m1, node: w1.lab.example, addresses: InternalIP=10.0.0.2 Hostname=w1}
  nodes: [{name: w0.lab.example}, {name: w1.lab.example, addresses: InternalIP=10.0.0.2 Hostname=w1}]
  serving: {node: w0.lab.example, sans: [w1, 10.0.0.1]}
  expect: pending
  reason: Taken
  then:
    - {serving: {node: w1.lab.example, sans: [w1, 10.0.0.2]}, expect: approve}

- name: a-guest-cannot-take-a-proven-hosts-own-name
  machines:
    - {name: m0, node: w0, providerID: "lab://0", addresses: InternalIP=10.0.0.1 InternalDNS=w0.lab.example}
    - {name: m1, node: w1, addresses: InternalIP=10.0.0.2 InternalDNS=w0}
  nodes: [{name: w0, providerID: "lab://0"}]
  write: {node: w0, addresses: InternalIP=10.0.0.1 Hostname=w0}
  expect: allow
  then:
    - {serving: {node: w0, sans: [w0, 10.0.0.1]}, expect: approve}

- name: contradicting-two-machines-frees-nothing
  machines: [*old, {name: older, node: w0, providerID: "lab://older", addresses: InternalIP=10.0.0.2}]
  write: {node: w0, create: true, providerID: "lab://made-up", addresses: InternalIP=10.0.0.99}
  expect: deny
  reason: NotOnMachine

- name: a-borrowed-provider-id-frees-nothing-in-a-new-cluster
  machines:
    - {name: m0, api: capi, node: w0, providerID: "lab://0", addresses: InternalIP=10.0.0.1}
    - {name: m1, api: capi, providerID: "lab://1", addresses: InternalIP=10.0.0.2}
  nodes: [{name: w0, providerID: "lab://1"}]
  write: {node: w0, addresses: InternalIP=10.0.0.99}
  expect: deny
  reason: NotOnMachine

- name: a-machine-being-deleted-keeps-its-name-from-another-domain
  machines:
    - {name: north, node: w0, deleting: true, addresses: InternalDNS=w0.north.example}
    - {name: south, addresses: InternalDNS=w0.south.example}
  client: {node: w0}
  expect: pending
  reason: MachineBound

- name: a-machine-being-deleted-makes-way-in-its-own-domain
  machines:
    - {name: old, node: w0, deleting: true, addresses: InternalDNS=w0.north.example}
    - {name: new, addresses: InternalDNS=w0.north.example}
  client: {node: w0}
  expect: approve
