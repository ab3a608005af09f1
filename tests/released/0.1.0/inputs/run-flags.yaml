# Every flag of kube-scheduler 1.34 and of our own, with the parts of the configuration that it sets.
'--master=https://127.0.0.1:6443':
'--bind-address=127.0.0.1':
'--cert-dir=x':
'--disable-http2-serving --disable-http2-serving=false':
'--http2-max-streams-per-connection=1':
'--permit-address-sharing --permit-address-sharing=false':
'--permit-port-sharing --permit-port-sharing=false':
'--secure-port=1':
'--tls-cipher-suites=x':
'--tls-min-version=VersionTLS13':
'--tls-sni-cert-key=x':
'--authentication-kubeconfig=x':
'--authentication-skip-lookup --authentication-skip-lookup=false':
'--authentication-token-webhook-cache-ttl=1m30s':
'--authentication-tolerate-lookup-failure --authentication-tolerate-lookup-failure=false':
'--client-ca-file=x':
'--requestheader-allowed-names=x':
'--requestheader-client-ca-file=x':
'--requestheader-extra-headers-prefix=x':
'--requestheader-group-headers=x':
'--requestheader-uid-headers=x':
'--requestheader-username-headers=x':
'--authorization-always-allow-paths=/livez,/metrics':
'--authorization-kubeconfig=x':
'--authorization-webhook-cache-authorized-ttl=1m30s':
'--authorization-webhook-cache-unauthorized-ttl=1m30s':
'--contention-profiling --contention-profiling=false':
'--kube-api-burst=1': [clientConnection]
'--kube-api-content-type=x':
'--kube-api-qps=1.5': [clientConnection]
'--kubeconfig=x': [clientConnection]
'--pod-max-in-unschedulable-pods-duration=1m30s':
'--profiling --profiling=false':
'--leader-elect --leader-elect=false': [leaderElection]
'--leader-elect-lease-duration=1m30s': [leaderElection]
'--leader-elect-renew-deadline=12s': [leaderElection]
'--leader-elect-resource-lock=leases': [leaderElection]
'--leader-elect-resource-name=x': [leaderElection]
'--leader-elect-resource-namespace=x': [leaderElection]
'--leader-elect-retry-period=500ms': [leaderElection]
'--emulated-version=x':
'--feature-gates=A=true,B=false':
'--allow-metric-labels=x':
'--allow-metric-labels-manifest=x':
'--disabled-metrics=x':
'--show-hidden-metrics-for-version=x':
'--log-flush-frequency=1m30s':
'--log-json-info-buffer-size=x':
'--log-json-split-stream --log-json-split-stream=false':
'--log-text-info-buffer-size=x':
'--log-text-split-stream --log-text-split-stream=false':
'--logging-format=json':
'--v=2':
'--vmodule=x':
'--tls-cert-file x --tls-private-key-file y':
'--leader-elect-retry-period 1s --leader-elect': [leaderElection]
'--scheduler-name a --scheduler-name=b': [profiles, leaderElection]
'--scheduler-name=default-scheduler': [profiles, leaderElection]
'--context prod':
'-v=2':
'-v 2':
'--logging-format text --secure-port 0':
'--webhook-port=9443 --webhook-cert-dir=x':
'--version':
'--nonsense':
'--secure-port=70000':
