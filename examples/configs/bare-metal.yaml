# Bare metal with keepalived or kube-vip. OpenShift's own VIPs are discovered, and need no grant.
networks:
  primary: [192.168.111.16/28, 192.168.111.32/27]   # without the VIP, so that it never comes first
  excluded: [172.22.0.0/24]                         # the provisioning network
domains: [cluster.example.org]
extraAddresses:
  - {nodes: "cp-*", networks: [192.168.111.5], shared: true, secondary: true}
nodeClientCert:
  window: 6h                      # servers boot slowly
