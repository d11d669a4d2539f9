# Cluster API with Metal3. A Machine lists the IPs that were seen at inspection, which may not be those that the host
# gets later.
networks:
  primary: [192.168.111.0/24]
  excluded: [172.22.0.0/24]       # the provisioning network
extraAddresses:
  - {nodes: "*", networks: [192.168.111.0/24]}
nodeClientCert:
  disabled: true
