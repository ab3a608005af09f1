# Takes the place of /etc/kubernetes/manifests/kube-scheduler.yaml on a kubeadm control plane. It differs from
# kubeadm's own in the image, the command, runAsUser and --scheduler-name.
apiVersion: v1
kind: Pod
metadata:
  name: kube-scheduler
  namespace: kube-system
  labels:
    component: kube-scheduler
    tier: control-plane
spec:
  hostNetwork: true
  priority: 2000001000
  priorityClassName: system-node-critical
  securityContext:
    runAsUser: 0  # scheduler.conf is root's.
    seccompProfile: {type: RuntimeDefault}
  containers:
  - name: kube-scheduler
    image: cranesched:0.1.0  # Name the image that you built with `make image`.
    imagePullPolicy: IfNotPresent
    command:
    - cranesched
    - run
    - --scheduler-name=default-scheduler
    - --authentication-kubeconfig=/etc/kubernetes/scheduler.conf
    - --authorization-kubeconfig=/etc/kubernetes/scheduler.conf
    - --bind-address=127.0.0.1
    - --kubeconfig=/etc/kubernetes/scheduler.conf
    - --leader-elect=true
    resources:
      requests: {cpu: 100m}
    startupProbe:
      httpGet: {host: 127.0.0.1, path: /livez, port: 10259, scheme: HTTPS}
      initialDelaySeconds: 10
      timeoutSeconds: 15
      failureThreshold: 24
    livenessProbe:
      httpGet: {host: 127.0.0.1, path: /livez, port: 10259, scheme: HTTPS}
      initialDelaySeconds: 10
      timeoutSeconds: 15
      # Nothing answers during one decision, which may last five minutes.
      # Only this probe ends a process that is stuck in compiled code, or stuck while it holds no Lease.
      failureThreshold: 33
    readinessProbe:
      httpGet: {host: 127.0.0.1, path: /readyz, port: 10259, scheme: HTTPS}
      periodSeconds: 1
      timeoutSeconds: 15
    volumeMounts:
    - {name: kubeconfig, mountPath: /etc/kubernetes/scheduler.conf, readOnly: true}
  volumes:
  - name: kubeconfig
    hostPath: {path: /etc/kubernetes/scheduler.conf, type: FileOrCreate}
