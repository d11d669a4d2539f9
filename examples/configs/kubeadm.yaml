# kubeadm, k0s or Talos, with no Machines and no cloud. A node is taken at its word, within these bounds.
networks:
  primary: [10.20.0.0/24]
  service: [10.96.0.0/12]
domains: [example.org]
nodesWithoutMachine:
  approveIn: [10.20.0.0/24]       # keep this network to nodes alone
  nameRegex: '(cp|worker)-\d+(\.example\.org)?'
  # resolve: true                 # if every node's name is in DNS
maxCertificateLifetime: 8808h     # 367 days
nodeClientCert:
  disabled: true
