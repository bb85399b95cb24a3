# An example for three nodes that run with --http 0.0.0.0:9640. docs/metrics.md explains it.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # One job for each cluster. The rules look for jobs whose name begins with "millrace".
  - job_name: millrace
    static_configs:
      - targets: ["n1:9640", "n2:9640", "n3:9640"]

    # Where the console needs a login, so do the series of topics and groups.
    # scheme: https
    # tls_config:
    #   ca_file: /etc/prometheus/millrace-ca.pem
    # basic_auth:
    #   username: prometheus
    #   password_file: /etc/prometheus/millrace.password
