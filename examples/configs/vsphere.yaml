# vSphere. The Machine and the cloud controller both repeat what the guest reports, VIP and bridges included, so the
# controller is no trusted writer.
mode: repair
networks:
  primary: [10.30.0.0/24]
  allowed: [10.30.0.0/24]
  excluded: [10.30.0.200]         # the control plane's VIP
nodeClientCert:
  nameSources: [Hostname, InternalDNS, MachineName]           # a Machine may list no name
