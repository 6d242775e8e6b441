# Set the image, apply this, and give the agents a token:
#
#   kubectl apply -f daemonset.yml
#   kubectl -n bpfprof create secret generic bpfprof \
#     --from-literal=token="$(head -c 24 /dev/urandom | base64)"
apiVersion: v1
kind: Namespace
metadata:
  name: bpfprof
  labels:
    # The stricter levels forbid hostPID and these capabilities. The pod itself is not privileged.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: bpfprof
  namespace: bpfprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: bpfprof
  template:
    metadata:
      labels:
        app.kubernetes.io/name: bpfprof
    spec:
      hostPID: true # or it would see only itself
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: localhost/bpfprof:0.1.0 # what you built from the Containerfile
          # To push, add such as "--otlp", "http://collector.observability:4318".
          args: ["agent", "--listen", ":9477", "--token-file", "/etc/bpfprof/token", "--data-dir", "/var/lib/bpfprof", "--host", "$(NODE_NAME)"]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - name: http
              containerPort: 9477
          securityContext:
            runAsUser: 0 # no other user gets added capabilities
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault # containerd's allows BPF from 1.7 on; else see containers.md
            capabilities:
              drop: ["ALL"]
              # With SYS_PTRACE and DAC_READ_SEARCH too, functions that are not exported get names.
              # Under AppArmor, those of the host's own programs also need, beside `capabilities`:
              #   appArmorProfile: {type: Unconfined}
              add: ["BPF", "PERFMON"]
          resources:
            requests:
              cpu: 20m
              memory: 150Mi
            limits:
              memory: 512Mi
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 24
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          volumeMounts:
            - name: token
              mountPath: /etc/bpfprof
              readOnly: true
            - name: history
              mountPath: /var/lib/bpfprof
            - name: names
              mountPath: /var/log/containers
              readOnly: true
      volumes:
        - name: token
          secret:
            secretName: bpfprof
            defaultMode: 256 # 0400
        - name: history
          hostPath: {path: /var/lib/bpfprof-agent, type: DirectoryOrCreate}
        # The names of its links are those of pods and containers. The logs are not mounted.
        - name: names
          hostPath: {path: /var/log/containers, type: DirectoryOrCreate}
