global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # Compose gives a service's name one address for each replica.
  - job_name: trimtab
    dns_sd_configs:
      - names: [executor, scorer, learner, promoter, console, gateway]
        type: A
        port: 8000
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
