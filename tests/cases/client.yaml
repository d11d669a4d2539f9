# A host's first certificate.

- name: joins-under-its-internal-dns-name
  machines: [&m0 {name: m0, addresses: InternalIP=10.0.0.1 InternalDNS=w0}]
  client: {node: w0}
  expect: approve
  matched: m0

- name: joins-under-its-host-name
  machines: [{name: m0, api: capi, addresses: Hostname=w0}]
  client: {node: w0}
  expect: approve

- name: joins-by-short-name-while-the-machine-has-the-fqdn
  story: With exact matching, this worker never joins.
  machines: [{name: m0, addresses: InternalIP=10.0.0.1 InternalDNS=worker-0.ostest.test.metalkube.org}]
  client: {node: worker-0}
  expect: approve

- name: joins-as-an-fqdn-under-a-known-domain
  config: {domains: [dhcp.example]}
  machines: [*m0]
  client: {node: w0.dhcp.example}
  expect: approve

- name: joins-under-a-known-domain-while-the-machine-has-another
  config: {domains: [dhcp.example]}
  machines: [{name: m0, addresses: InternalDNS=w0.ec2.internal}]
  client: {node: w0.dhcp.example}
  expect: approve

- name: no-identity-under-an-unknown-domain
  machines: [*m0]
  client: {node: w0.dhcp.example}
  expect: pending
  reason: NoMachine

- name: no-identity-from-external-dns
  machines: [{name: m0, addresses: InternalIP=10.0.0.1 ExternalDNS=w0}]
  client: {node: w0}
  expect: pending
  reason: NoMachine

- name: no-identity-from-the-machines-own-name
  machines: [{name: w0, addresses: InternalIP=10.0.0.1}]
  client: {node: w0}
  expect: pending
  reason: NoMachine

- name: no-identity-from-approve-in
  config: {nodesWithoutMachine: {approveIn: [0.0.0.0/0]}}
  client: {node: w0}
  expect: pending
  reason: NoMachine

- name: no-identity-that-two-machines-fit
  machines: [{name: north, addresses: InternalDNS=w0.north.example}, {name: south, addresses: InternalDNS=w0.south.example}]
  client: {node: w0}
  expect: pending
  reason: AmbiguousMachine

- name: no-identity-under-a-reserved-name
  story: A host with no name yet calls itself localhost.
  machines: [{name: m0, addresses: InternalDNS=localhost.localdomain}]
  client: {node: localhost.localdomain}
  expect: pending
  reason: Reserved

- name: no-identity-of-an-existing-node
  machines: [*m0]
  nodes: [{name: w0}]
  client: {node: w0}
  expect: pending
  reason: NodeExists
  mentions: [nodevet recover w0]

- name: no-identity-from-a-bound-machine
  machines: [{name: m0, node: w0, addresses: InternalDNS=w0}]
  client: {node: w0}
  expect: pending
  reason: MachineBound

- name: no-identity-from-a-machine-being-deleted
  machines: [{name: m0, deleting: true, addresses: InternalDNS=w0}]
  client: {node: w0}
  expect: pending

- name: a-replacement-waits-while-a-bound-machine-holds-its-name
  machines: [{name: old, node: w0, addresses: InternalDNS=w0}, {name: new, addresses: InternalDNS=w0}]
  client: {node: w0}
  expect: pending
  reason: MachineBound
  mentions: [nodevet recover w0]
  matched: old

- name: a-replacement-joins-by-short-name-while-the-old-machine-goes
  machines:
    - {name: old, node: w0, deleting: true, addresses: InternalDNS=w0}
    - {name: new, addresses: InternalDNS=w0.lab.example}
  client: {node: w0}
  expect: approve
  matched: new

- name: no-second-identity-while-the-first-node-starts
  machines: [&unbound {name: m0, providerID: "lab://0", addresses: InternalIP=10.0.0.1 InternalDNS=w0.lab.example}]
  nodes: [{name: w0.lab.example, providerID: "lab://0", ready: false}]
  client: {node: w0}
  expect: pending
  reason: NodeExists

- name: no-second-identity-for-a-ready-node-on-the-machines-ip
  machines: [*unbound]
  nodes: [{name: w0.lab.example, addresses: InternalIP=10.0.0.1}]
  client: {node: w0}
  expect: pending
  reason: NodeExists

- name: joins-beside-a-like-named-node-with-another-provider-id
  machines: [{name: m0, providerID: "lab://0", addresses: InternalDNS=w0}]
  nodes: [{name: w0.far.example, providerID: "lab://9"}]
  client: {node: w0}
  expect: approve

- name: joins-beside-a-like-named-node-with-other-ips
  machines: [*m0]
  nodes: [{name: w0.far.example, addresses: InternalIP=10.9.0.1}]
  client: {node: w0}
  expect: approve

- name: no-identity-after-the-window
  config: {nodeClientCert: {window: 1s}}
  machines: [*m0]
  client: {node: w0, secondsLater: 2}
  expect: pending
  reason: OutsideWindow

- name: the-client-flow-is-off
  config: {nodeClientCert: {disabled: true}}
  machines: [*m0]
  client: {node: w0}
  expect: pending

- name: the-client-flow-is-off-in-hypershifts-spelling
  config: {nodeclientcert: {disabled: true}}
  machines: [*m0]
  client: {node: w0}
  expect: pending

- name: serving-goes-on-while-the-client-flow-is-off
  config: {nodeClientCert: {disabled: true}}
  machines: [*m0]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: approve

- name: a-bootstrap-token-is-no-requester-by-default
  machines: [*m0]
  client: {node: w0, by: token}
  expect: ignore

- name: a-requester-may-be-a-group
  config: &kubeadm {nodeClientCert: {requesters: ["system:bootstrappers:kubeadm:default-node-token"]}}
  machines: [*m0]
  client: {node: w0, by: token}
  expect: approve

- name: requesters-replace-the-default
  config: *kubeadm
  machines: [*m0]
  client: {node: w0}
  expect: ignore

- name: a-client-renewal-is-left-to-the-controller-manager
  machines: [*m0]
  nodes: [{name: w0}]
  client: {node: w0, by: kubelet}
  expect: ignore
