# What a node owns.

- name: everything-its-machine-lists
  machines:
    - name: m0
      node: w0
      addresses: "InternalIP=10.0.0.1 InternalIP=fd00::1 ExternalIP=192.0.2.1 InternalDNS=ip-1.ec2.internal ExternalDNS=ec2-1.cloud.example"
  nodes: [{name: w0}]
  serving: {node: w0, sans: [ip-1.ec2.internal, ec2-1.cloud.example, 10.0.0.1, "fd00::1", 192.0.2.1]}
  expect: approve

- name: the-short-form-of-a-listed-fqdn
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1 InternalDNS=ip-1.ec2.internal}]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [ip-1]}
  expect: approve

- name: a-shared-short-form-goes-to-the-node-of-that-name
  machines: &one-short-form
    - {name: north, node: db, addresses: InternalIP=10.0.0.1 InternalDNS=db.north.example}
    - {name: south, node: db.south.example, addresses: InternalIP=10.0.0.2 InternalDNS=db.south.example}
  nodes: [{name: db}, {name: db.south.example}]
  serving: {node: db, sans: [db]}
  expect: approve

- name: a-shared-short-form-goes-to-no-other-node
  machines: *one-short-form
  nodes: [{name: db.south.example}]
  serving: {node: db.south.example, sans: [db.south.example, db]}
  expect: pending

- name: its-label-under-a-foreign-domain
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1 InternalDNS=w0.lab.example}]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, w0.shop.example]}
  expect: pending
  reason: NotOnMachine
  mentions: [w0.shop.example]

- name: its-label-under-a-known-domain
  config: {domains: [shop.example]}
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1 InternalDNS=ip-1.ec2.internal}]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0.shop.example, ip-1.shop.example]}
  expect: approve

- name: another-label-under-a-known-domain
  config: {domains: [shop.example]}
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [www.shop.example]}
  expect: pending
  reason: NotOnMachine

- name: its-own-single-label
  machines: [{name: m0, node: chosen, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: chosen}]
  serving: {node: chosen, sans: [chosen]}
  expect: approve

- name: its-own-fqdn-passes-the-webhook
  machines: [{name: m0, node: www.shop.example, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: www.shop.example}]
  write: {node: www.shop.example, addresses: InternalIP=10.0.0.1 Hostname=www.shop.example}
  expect: allow

- name: its-own-fqdn-alone-gets-no-certificate
  story: A node picks its name, so it could pick any site's.
  machines: [{name: m0, node: www.shop.example, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: www.shop.example}]
  serving: {node: www.shop.example, sans: [www.shop.example]}
  expect: pending
  reason: NotOnMachine

- name: its-own-fqdn-shares-a-label-with-its-machine
  machines: [{name: m0, node: w0.dhcp.example, addresses: InternalIP=10.0.0.1 InternalDNS=w0.ec2.internal}]
  nodes: [{name: w0.dhcp.example}]
  serving: {node: w0.dhcp.example, sans: [w0.dhcp.example]}
  expect: approve

- name: its-own-fqdn-under-a-known-domain
  config: {domains: [dhcp.example]}
  machines: [{name: m0, node: w0.dhcp.example, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0.dhcp.example}]
  serving: {node: w0.dhcp.example, sans: [w0.dhcp.example]}
  expect: approve

- name: its-own-name-never-as-an-ip
  machines: [{name: m0, node: 10.0.0.77, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: 10.0.0.77}]
  serving: {node: 10.0.0.77, sans: [10.0.0.77]}
  expect: pending
  reason: NotOnMachine

- name: what-its-node-stores-is-no-proof
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1 InternalIP=10.0.0.77}]
  serving: {node: w0, sans: [w0, 10.0.0.1, 10.0.0.77]}
  expect: pending
  reason: NotOnMachine
  mentions: [10.0.0.77]

- name: a-granted-network-and-name
  story: On AWS the cloud controller adds secondary IPs that the Machine lacks.
  config: {extraAddresses: [{nodes: "w*", networks: [10.5.0.0/24], names: [edge.lab.example]}]}
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [edge.lab.example, 10.0.0.1, 10.5.0.9]}
  expect: approve

- name: a-grant-for-other-nodes
  config: {extraAddresses: [{nodes: "cp-*", networks: [10.5.0.0/24]}]}
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0}]
  write: {node: w0, addresses: InternalIP=10.0.0.1 InternalIP=10.5.0.9}
  expect: deny
  reason: NotOnMachine

- name: a-grant-does-not-cover-another-machines-ip
  config: {extraAddresses: [{nodes: "*", networks: [10.0.0.0/24]}]}
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1}, {name: m1, node: w1, addresses: InternalIP=10.0.0.2}]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [10.0.0.2]}
  expect: pending
  reason: Taken

- name: a-shared-grant-is-never-taken
  story: keepalived moves a VIP to this host, while the last holder's Machine still lists it.
  config: {extraAddresses: [{nodes: "cp-*", networks: [10.0.0.100], shared: true}]}
  machines:
    - {name: m0, node: cp-0, addresses: InternalIP=10.0.0.1}
    - {name: m1, node: cp-1, addresses: InternalIP=10.0.0.2 InternalIP=10.0.0.100}
  nodes: [{name: cp-0}, {name: cp-1, addresses: InternalIP=10.0.0.2 InternalIP=10.0.0.100}]
  write: {node: cp-0, addresses: InternalIP=10.0.0.1 InternalIP=10.0.0.100}
  expect: allow

- name: a-grant-does-not-cover-a-reserved-address
  config: {extraAddresses: [{nodes: "*", networks: [10.0.0.0/8], shared: true}]}
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1}]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [10.96.0.1]}
  expect: pending
  reason: Reserved

- name: no-machine-no-certificate
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1 Hostname=w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: pending
  reason: NoMachine

- name: approve-in-covers-stored-ips-and-own-names
  config: &approve-in {nodesWithoutMachine: {approveIn: [10.0.0.0/24]}}
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1 Hostname=w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1]}
  expect: approve

- name: approve-in-needs-the-ip-stored
  config: *approve-in
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1}]
  serving: {node: w0, sans: [w0, 10.0.0.1, 10.0.0.2]}
  expect: pending

- name: approve-in-ends-at-its-networks
  config: *approve-in
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1 InternalIP=10.1.0.1}]
  serving: {node: w0, sans: [w0, 10.0.0.1, 10.1.0.1]}
  expect: pending

- name: approve-in-needs-the-ip-untaken
  config: *approve-in
  nodes: [{name: w0, addresses: InternalIP=10.0.0.2}, {name: w1, addresses: InternalIP=10.0.0.2}]
  serving: {node: w0, sans: [w0, 10.0.0.2]}
  expect: pending
  mentions: [Taken]

- name: approve-in-covers-no-foreign-name
  config: *approve-in
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1 InternalDNS=www.shop.example}]
  serving: {node: w0, sans: [www.shop.example, 10.0.0.1]}
  expect: pending

- name: a-grant-does-not-certify-a-neighbours-granted-ip
  config: &one-subnet {extraAddresses: [{nodes: "w*", networks: [10.5.0.0/24]}]}
  machines: &neighbours
    - {name: m0, node: w0, addresses: InternalIP=10.0.0.1}
    - {name: m1, node: w1, addresses: InternalIP=10.0.0.2}
  nodes: [{name: w0}, &grantee {name: w1, addresses: InternalIP=10.0.0.2 InternalIP=10.5.0.9}]
  serving: {node: w0, sans: [10.0.0.1, 10.5.0.9]}
  expect: pending
  reason: Taken
  mentions: [Node w1]

- name: storing-a-neighbours-granted-ip-first-does-not-help
  config: *one-subnet
  machines: *neighbours
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1 InternalIP=10.5.0.9}, *grantee]
  serving: {node: w0, sans: [10.0.0.1, 10.5.0.9]}
  expect: pending
  reason: Taken

- name: a-granted-ip-moves-before-its-last-holder-reports
  config: *one-subnet
  machines: *neighbours
  nodes: [{name: w0}, *grantee]
  write: {node: w0, addresses: InternalIP=10.0.0.1 InternalIP=10.5.0.9}
  expect: allow

- name: a-neighbour-with-no-grant-cannot-block-a-granted-ip
  config: {extraAddresses: [{nodes: w0, networks: [10.5.0.0/24]}]}
  machines: *neighbours
  nodes: [{name: w0}, *grantee]
  serving: {node: w0, sans: [10.0.0.1, 10.5.0.9]}
  expect: approve

- name: approve-in-does-not-certify-a-neighbours-granted-ip
  config: {extraAddresses: [{nodes: w1, networks: [10.5.0.0/24]}], nodesWithoutMachine: {approveIn: [10.5.0.0/24]}}
  machines: *neighbours
  nodes: [{name: edge, addresses: InternalIP=10.5.0.9}, *grantee]
  serving: {node: edge, sans: [10.5.0.9]}
  expect: pending
  mentions: [Taken]

- name: a-dead-node-from-before-a-rename-leaves-the-short-form
  machines: &renamed [{name: m0, node: w0.lab.example, addresses: InternalIP=10.0.0.1 InternalDNS=w0.lab.example}]
  nodes: [{name: w0.lab.example}, {name: w0.localdomain, ready: false}]
  serving: {node: w0.lab.example, sans: [w0]}
  expect: approve

- name: a-live-node-with-no-machine-contests-the-short-form
  machines: *renamed
  nodes: [{name: w0.lab.example}, {name: w0.edge.example}]
  serving: {node: w0.lab.example, sans: [w0]}
  expect: pending

- name: another-clusters-machine-does-not-take-its-name
  machines:
    - &ours {name: m0, api: capi, node: w0, providerID: "lab://0", addresses: InternalIP=10.0.0.1}
    - {name: m1, api: capi, namespace: default, providerID: "lab://1", addresses: InternalIP=10.9.0.1 Hostname=w0}
  nodes: [{name: w0, providerID: "lab://0"}]
  write: {node: w0, addresses: InternalIP=10.0.0.1 Hostname=w0}
  expect: allow

- name: a-machine-of-its-own-cluster-does-take-its-name
  machines: [*ours, {name: m1, api: capi, providerID: "lab://1", addresses: InternalIP=10.9.0.1 Hostname=w0}]
  nodes: [{name: w0, providerID: "lab://0"}]
  serving: {node: w0, sans: [w0]}
  expect: pending
  reason: Taken
