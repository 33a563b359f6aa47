# For a Prometheus that runs without its operator. docs/monitoring.md says how it gets the token.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: drover
    honor_labels: true # A share's namespace and pod are its tenant's.
    authorization: {credentials_file: /var/run/secrets/drover/token}
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [drover-system]} # Only there: any pod that is scraped is shown the token.
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], target_label: component}
      - source_labels: [component, __meta_kubernetes_pod_container_port_name]
        regex: (operator|scheduler|agent);http|(console|extender);metrics
        action: keep
      - {source_labels: [__meta_kubernetes_pod_phase], regex: Succeeded|Failed, action: drop}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
      - {source_labels: [__meta_kubernetes_pod_node_name], target_label: host}
