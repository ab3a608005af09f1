apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "cranesched.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "cranesched.selector" . | nindent 6 }}
  # An old replica goes only once a new one has a warm cache, and is there to schedule it.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels:
        {{- merge (include "cranesched.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- $checksum := dict "checksum/config" (include "cranesched.config" . | sha256sum) }}
        {{- merge $checksum (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "cranesched.name" . | quote }}
      priorityClassName: {{ .Values.priorityClassName | default "" | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ merge (deepCopy (.Values.nodeSelector | default dict)) (dict "kubernetes.io/os" "linux") | toJson }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          {{- range $key, $weight := dict "kubernetes.io/hostname" 100 "topology.kubernetes.io/zone" 50 }}
          - weight: {{ $weight }}
            podAffinityTerm:
              topologyKey: {{ $key }}
              matchLabelKeys: [pod-template-hash]
              labelSelector:
                matchLabels:
                  {{- include "cranesched.selector" $ | nindent 18 }}
          {{- end }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: cranesched
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toJson | trimAll "\"") | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [cranesched, run]
        args:
        - --config=/etc/cranesched/config.yaml
        - --secure-port={{ .Values.securePort }}
        - --logging-format={{ .Values.logging.format }}
        - -v={{ .Values.logging.verbosity }}
        {{- if include "cranesched.servesWebhooks" . }}
        - --webhook-port={{ .Values.webhook.port }}
        - --webhook-cert-dir=/etc/cranesched-webhook
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        ports:
        - {name: https, containerPort: {{ .Values.securePort }}}
        {{- if include "cranesched.servesWebhooks" . }}
        - {name: webhook, containerPort: {{ .Values.webhook.port }}}
        {{- end }}
        startupProbe:
          httpGet: {path: /livez, port: https, scheme: HTTPS}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 90
        livenessProbe:
          httpGet: {path: /livez, port: https, scheme: HTTPS}
          timeoutSeconds: 10
          # Nothing answers during one decision, which may last five minutes.
          # Only this probe ends a process that is stuck in compiled code, or stuck while it holds no Lease.
          failureThreshold: 33
        readinessProbe:
          httpGet: {path: /readyz, port: https, scheme: HTTPS}
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          requests: {{ toJson .Values.resources }}
          limits: {{ toJson .Values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: config, mountPath: /etc/cranesched, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        {{- if include "cranesched.servesWebhooks" . }}
        - {name: webhook, mountPath: /etc/cranesched-webhook, readOnly: true}
        {{- end }}
        {{- range $index, $name := .Values.secrets }}
        - {name: secret-{{ $index }}, mountPath: /etc/cranesched-secrets/{{ $name }}, readOnly: true}
        {{- end }}
      volumes:
      {{- range $index, $name := .Values.secrets }}
      - name: secret-{{ $index }}
        secret:
          secretName: {{ quote $name }}
      {{- end }}
      {{- if include "cranesched.servesWebhooks" . }}
      - name: webhook
        secret:
          secretName: {{ include "cranesched.name" . }}-webhook
      {{- end }}
      - name: config
        configMap:
          name: {{ include "cranesched.name" . | quote }}
      # Python's TLS library loads the self-signed certificate only from a file.
      - name: tmp
        emptyDir: {medium: Memory, sizeLimit: 16Mi}
