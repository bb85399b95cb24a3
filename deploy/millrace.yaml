# Each key is a flag of "millrace serve"; /usr/share/doc/millrace/configuration.md lists them.
# After a change: systemctl restart millrace

# A directory outside /var/lib/millrace also needs ReadWritePaths= in the service; see install.md.
data-dir: /var/lib/millrace

# For clients on other machines, listen on 0.0.0.0:9092 and advertise the name that they dial.
# That lets anyone in: security.md adds TLS and logins.
listen: 127.0.0.1:9092
#advertise: n1:9092

# The console, /metrics and /readyz.
http: 127.0.0.1:9640

# For a cluster, set these before the first start, which fixes the node's id and its cluster.
#node-id: 1
#peer-listen: 0.0.0.0:9093
#voters: [1@n1:9093, 2@n2:9093, 3@n3:9093]
#cluster-secret-file: /etc/millrace/cluster.secret

# Broker settings, by their Kafka names; settings.md lists them.
set:
  #num.partitions: 4
  #log.retention.ms: 7d
