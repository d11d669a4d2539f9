# Each ready config in a cluster of its platform's shape, with the default install: an honest node, then a wrong one.

- name: openstack
  configFile: examples/configs/openstack.yaml
  chart: true
  machines:
    - {name: worker-0, node: worker-0, addresses: InternalIP=172.17.5.10 InternalIP=172.16.0.10 Hostname=worker-0 InternalDNS=worker-0}
    - {name: worker-1, node: worker-1, addresses: InternalIP=172.17.5.11 InternalIP=172.16.0.11 Hostname=worker-1 InternalDNS=worker-1}
  nodes: [{name: worker-0}, {name: worker-1}]
  write: {node: worker-0, by: cloud, addresses: InternalIP=172.16.0.10 InternalIP=172.17.5.10 Hostname=worker-0.novalocal}
  expect: allow
  then:
    - {serving: {node: worker-0, sans: [worker-0.novalocal, 172.16.0.10, 172.17.5.10]}, expect: approve}
    - write: {node: worker-1, by: cloud, addresses: InternalIP=172.17.5.11 InternalIP=172.16.0.11}
      expect: warn
      reason: NotPrimary
      stored: InternalIP=172.16.0.11 InternalIP=172.17.5.11
    - {serving: {node: worker-1, sans: [worker-0.novalocal, 172.16.0.11]}, expect: pending}

- name: bare-metal
  configFile: examples/configs/bare-metal.yaml
  chart: true
  machines:
    - {name: m0, addresses: InternalIP=172.22.0.20 InternalIP=192.168.111.20 Hostname=cp-0}
    - {name: m1, node: cp-1, addresses: InternalIP=172.22.0.21 InternalIP=192.168.111.21 Hostname=cp-1}
  nodes: [{name: cp-1, addresses: InternalIP=192.168.111.21}]
  client: {node: cp-0.cluster.example.org}
  expect: approve
  then:
    - write: {node: cp-0.cluster.example.org, create: true, addresses: InternalIP=192.168.111.20 InternalIP=192.168.111.5}
      expect: allow
    - {serving: {node: cp-0.cluster.example.org, sans: [cp-0.cluster.example.org, 192.168.111.20, 192.168.111.5]}, expect: approve}
    - {write: {node: cp-1, addresses: InternalIP=192.168.111.5}, expect: deny, reason: NotPrimary}
    - {write: {node: cp-1, addresses: InternalIP=172.22.0.21}, expect: deny, reason: ExcludedNetwork}

- name: aws
  configFile: examples/configs/aws.yaml
  chart: true
  machines:
    - {name: m0, api: capi, providerID: "aws:///eu-west-1a/i-00", addresses: InternalIP=10.0.1.10 InternalDNS=ip-10-0-1-10.ec2.internal}
    - {name: m1, api: capi, node: ip-10-0-1-11.ec2.internal, addresses: InternalIP=10.0.1.11 InternalIP=10.0.1.99}
  nodes:
    - {name: ip-10-0-1-10.ec2.internal, providerID: "aws:///eu-west-1a/i-00", ready: false}
    - {name: ip-10-0-1-11.ec2.internal, addresses: InternalIP=10.0.1.11}
  write: {node: ip-10-0-1-10.ec2.internal, by: cloud, addresses: InternalIP=10.0.1.10 InternalIP=10.0.1.50 Hostname=ip-10-0-1-10.ec2.internal}
  expect: allow
  then:
    - {serving: {node: ip-10-0-1-10.ec2.internal, sans: [ip-10-0-1-10.ec2.internal, 10.0.1.10, 10.0.1.50]}, expect: approve}
    - write: {node: ip-10-0-1-11.ec2.internal, by: cloud, addresses: InternalIP=10.0.1.60 InternalIP=10.0.1.11}
      expect: warn
      reason: NotPrimary
      stored: InternalIP=10.0.1.11 InternalIP=10.0.1.60
    - write: {node: ip-10-0-1-11.ec2.internal, by: cloud, addresses: InternalIP=10.0.1.99 InternalIP=10.0.1.11}
      expect: warn
      reason: NotPrimary
      stored: InternalIP=10.0.1.11 InternalIP=10.0.1.99
    - {serving: {node: ip-10-0-1-11.ec2.internal, sans: [10.0.1.10]}, expect: pending, reason: Taken}

- name: metal3
  configFile: examples/configs/metal3.yaml
  chart: true
  machines:
    - {name: m0, api: capi, addresses: InternalIP=172.22.0.20 InternalIP=192.168.111.90 Hostname=node-0}
    - {name: m1, api: capi, addresses: InternalIP=172.22.0.21 InternalIP=192.168.111.91 Hostname=node-1}
  write: {node: node-0, create: true, addresses: InternalIP=192.168.111.20 Hostname=node-0}
  expect: allow
  then:
    - {serving: {node: node-0, sans: [node-0, 192.168.111.20]}, expect: approve}
    - {write: {node: node-1, create: true, addresses: InternalIP=172.22.0.21 Hostname=node-1}, expect: deny, reason: ExcludedNetwork}

- name: vsphere
  configFile: examples/configs/vsphere.yaml
  chart: true
  machines:
    - {name: md-0, api: capi, addresses: ExternalIP=10.30.0.10 ExternalIP=172.17.0.1}
    - {name: cp-0, api: capi, node: cp-0, addresses: ExternalIP=10.30.0.200 ExternalIP=10.30.0.11 ExternalIP=172.17.0.1}
  nodes: [{name: cp-0, addresses: InternalIP=10.30.0.11 ExternalIP=10.30.0.11}]
  client: {node: md-0}
  expect: approve
  then:
    - {write: {node: md-0, create: true, addresses: Hostname=md-0}, expect: allow}
    - {write: {node: md-0, by: cloud, addresses: Hostname=md-0 InternalIP=10.30.0.10 ExternalIP=10.30.0.10}, expect: allow}
    - {serving: {node: md-0, sans: [md-0, 10.30.0.10]}, expect: approve}
    - write: {node: cp-0, by: cloud, addresses: Hostname=cp-0 InternalIP=10.30.0.200 ExternalIP=10.30.0.200}
      expect: warn
      reason: ExcludedNetwork
      stored: InternalIP=10.30.0.11 ExternalIP=10.30.0.11

- name: kubeadm-with-no-machines
  configFile: examples/configs/kubeadm.yaml
  chart: true
  nodes: [{name: worker-1, addresses: InternalIP=10.20.0.11}, {name: vault, addresses: InternalIP=10.20.0.12}]
  write: {node: worker-0.example.org, create: true, addresses: InternalIP=10.20.0.10 Hostname=worker-0.example.org}
  expect: allow
  then:
    - {serving: {node: worker-0.example.org, sans: [worker-0.example.org, 10.20.0.10]}, expect: approve}
    - {write: {node: worker-1, addresses: InternalIP=100.64.0.11}, expect: deny, reason: NotPrimary}
    - {serving: {node: vault, sans: [vault.example.org, 10.20.0.12]}, expect: pending, reason: NameNotAllowed}

- name: a-cloud-with-no-machines
  configFile: examples/configs/cloud.yaml
  chart: true
  nodes: [{name: i-00, addresses: Hostname=i-00}, {name: i-01, addresses: InternalIP=10.0.9.9 Hostname=i-01}]
  write: {node: i-00, by: cloud, addresses: InternalIP=10.0.1.10 ExternalIP=192.0.2.10 InternalDNS=i-00.zone.example Hostname=i-00.zone.example}
  expect: allow
  then:
    - {serving: {node: i-00, sans: [i-00.zone.example, 10.0.1.10, 192.0.2.10]}, expect: approve}
    - {serving: {node: i-01, sans: [i-01, 10.0.9.9]}, expect: pending, reason: NoMachine}

- name: virtual-nodes-are-exempted-by-their-writer
  config: {exemptUsers: ["system:serviceaccount:kube-system:node-controller"], networks: {allowed: [10.0.0.0/24]}}
  nodes: [{name: virtual-0}, {name: w0}]
  write: {node: virtual-0, by: cloud, addresses: InternalIP=10.244.3.7}
  expect: allow
  exempt: true
  then:
    - {write: {node: w0, addresses: InternalIP=10.244.3.8}, expect: deny, reason: ExcludedNetwork}
