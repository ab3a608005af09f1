apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
---
apiVersion: cranesched.io/v1alpha1
kind: LoadSource
type: Prometheus
prometheus:
  url: https://prometheus.monitoring.svc:9090
  bearerTokenFile: /etc/cranesched-secrets/prometheus/token
  tls: {caFile: /etc/cranesched-secrets/prometheus/ca.crt}
