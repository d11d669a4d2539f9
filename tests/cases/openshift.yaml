# What OpenShift's own objects add to the policy.

- name: openshifts-service-network
  objects:
    - apiVersion: config.openshift.io/v1
      kind: Network
      metadata: {name: cluster}
      spec: {}
      status: {networkType: OVNKubernetes, serviceNetwork: [172.30.0.0/16, "fd02::/112"]}
  nodes: [{name: w0}]
  write: {node: w0, addresses: "InternalIP=172.30.0.10 InternalIP=fd02::a"}
  expect: deny
  reason: Reserved
  mentions: [172.30.0.10, "fd02::a"]

- name: the-machine-network-is-the-primary
  objects:
    - &infrastructure
      apiVersion: config.openshift.io/v1
      kind: Infrastructure
      metadata: {name: cluster}
      spec: {}
      status:
        apiServerURL: https://api.ostest.example:6443
        apiServerInternalURI: https://api-int.ostest.example:6443
        platformStatus:
          type: BareMetal
          baremetal: {machineNetworks: [10.0.0.0/24], apiServerInternalIPs: [10.0.0.250], ingressIPs: [10.0.0.251]}
  machines: [&m0 {name: m0, node: w0, addresses: InternalIP=172.22.0.9 InternalIP=10.0.0.1}]
  nodes: [{name: w0}]
  write: {node: w0, addresses: InternalIP=172.22.0.9 InternalIP=10.0.0.1}
  expect: deny
  reason: NotPrimary

- name: the-machine-network-overrides-a-wrong-node-ip
  objects: [*infrastructure]
  machines: [*m0]
  nodes: [{name: w0, annotations: {alpha.kubernetes.io/provided-node-ip: 172.22.0.9}}]
  write: {node: w0, addresses: InternalIP=172.22.0.9}
  expect: deny
  reason: NotPrimary
  then:
    - {write: {node: w0, addresses: InternalIP=10.0.0.1}, expect: allow}

- name: a-remote-worker-keeps-its-node-ip
  objects: [*infrastructure]
  machines: [{name: m0, node: w0, addresses: InternalIP=172.22.0.9 InternalIP=10.8.0.1}]
  nodes: [{name: w0, annotations: {alpha.kubernetes.io/provided-node-ip: 10.8.0.1}}]
  write: {node: w0, addresses: InternalIP=10.8.0.1}
  expect: allow
  then:
    - {write: {node: w0, addresses: InternalIP=172.22.0.9}, expect: deny, reason: NotPrimary}

- name: openstacks-machine-network-with-no-vips
  objects:
    - apiVersion: config.openshift.io/v1
      kind: Infrastructure
      metadata: {name: cluster}
      spec: {}
      status: {platformStatus: {type: OpenStack, openstack: {machineNetworks: [10.0.0.0/24], ingressIPs: null}}}
  nodes: [{name: w0}]
  write: {node: w0, by: cloud, addresses: InternalIP=172.22.0.9 InternalIP=10.0.0.1}
  expect: deny
  reason: NotPrimary

- name: a-node-holds-both-vips
  objects: [*infrastructure]
  machines: [*m0, {name: m1, node: w1, addresses: InternalIP=10.0.0.2 InternalIP=10.0.0.250}]
  nodes: [{name: w0}]
  write: {node: w0, addresses: InternalIP=10.0.0.1 InternalIP=10.0.0.250 InternalIP=10.0.0.251}
  expect: allow

- name: a-vip-in-first-place
  objects: [*infrastructure]
  machines: [*m0]
  nodes: [{name: w0}]
  write: {node: w0, addresses: InternalIP=10.0.0.250 InternalIP=10.0.0.1}
  expect: deny
  mentions: [10.0.0.250]

- name: a-vip-in-first-place-though-the-machine-lists-it
  objects: [*infrastructure]
  machines: [&holder {name: m0, node: w0, addresses: InternalIP=10.0.0.1 InternalIP=10.0.0.251}]
  nodes: [{name: w0}]
  write: {node: w0, addresses: InternalIP=10.0.0.251 InternalIP=10.0.0.1}
  expect: deny
  mentions: [10.0.0.251]

- name: an-unlisted-vip-gets-no-certificate
  objects: [*infrastructure]
  machines: [*m0]
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1 InternalIP=10.0.0.250}]
  serving: {node: w0, sans: [w0, 10.0.0.1, 10.0.0.250]}
  expect: pending
  reason: NotOnMachine

- name: a-listed-vip-gets-a-certificate
  objects: [*infrastructure]
  machines: [*holder]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1, 10.0.0.251]}
  expect: approve

- name: the-api-endpoints-from-infrastructure
  objects: [*infrastructure]
  machines: [{name: m0, node: w0, addresses: InternalIP=10.0.0.1 InternalDNS=api.ostest.example InternalDNS=api-int.ostest.example}]
  nodes: [{name: w0}]
  write: {node: w0, addresses: InternalIP=10.0.0.1 InternalDNS=api.ostest.example InternalDNS=api-int.ostest.example}
  expect: deny
  reason: Reserved
  mentions: [api.ostest.example, api-int.ostest.example]

- name: an-assigned-egress-ip-is-admitted
  objects:
    - &egress
      apiVersion: k8s.ovn.org/v1
      kind: EgressIP
      metadata: {name: shop}
      spec: {egressIPs: [10.0.0.60, 10.0.0.61]}
      status: {items: [{node: w0, egressIP: 10.0.0.60}, {node: w1, egressIP: 10.0.0.61}]}
  machines: [*m0]
  nodes: [{name: w0}]
  write: {node: w0, addresses: InternalIP=10.0.0.1 InternalIP=10.0.0.60}
  expect: allow

- name: an-assigned-egress-ip-gets-a-certificate
  objects: [*egress]
  machines: [*m0]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1, 10.0.0.60]}
  expect: approve

- name: another-nodes-egress-ip
  objects: [*egress]
  machines: [*m0]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1, 10.0.0.61]}
  expect: pending
  mentions: [10.0.0.61]

- name: a-granted-subnet-does-not-cover-the-vip-in-it
  config: {extraAddresses: [{nodes: "*", networks: [10.0.0.0/24]}]}
  objects: [*infrastructure]
  machines: [*m0]
  nodes: [{name: w0, addresses: InternalIP=10.0.0.1 InternalIP=10.0.0.250}]
  serving: {node: w0, sans: [w0, 10.0.0.1, 10.0.0.250]}
  expect: pending
  reason: NotOnMachine

- name: a-vip-that-is-granted-by-itself-gets-a-certificate
  config: {extraAddresses: [{nodes: "*", networks: [10.0.0.0/24, 10.0.0.250]}]}
  objects: [*infrastructure]
  machines: [*m0]
  nodes: [{name: w0}]
  serving: {node: w0, sans: [w0, 10.0.0.1, 10.0.0.250]}
  expect: approve

- name: a-host-subnets-egress-ip-counts-as-ovns-does
  objects:
    - {apiVersion: network.openshift.io/v1, kind: HostSubnet, metadata: {name: w0}, host: w0, hostIP: 10.0.0.1, subnet: 10.128.0.0/23, egressIPs: [10.0.0.60], egressCIDRs: [10.0.0.0/24]}
  machines: [*m0, {name: m1, node: w1, addresses: InternalIP=10.0.0.2}]
  nodes: [{name: w0}, {name: w1}]
  write: {node: w0, addresses: InternalIP=10.0.0.1 InternalIP=10.0.0.60}
  expect: allow
  then:
    - {serving: {node: w0, sans: [w0, 10.0.0.1, 10.0.0.60]}, expect: approve}
    - {serving: {node: w0, sans: [w0, 10.0.0.61]}, expect: pending, reason: NotOnMachine}
    - {serving: {node: w1, sans: [w1, 10.0.0.60]}, expect: pending, reason: Taken}
