# Replicas on PostgreSQL, for Kubernetes 1.30 or newer. docs/production.md has the steps.
# They need a Secret named servedby, with the keys database, proxy-login and admin-token.
apiVersion: v1
kind: ConfigMap
metadata:
  name: servedby
  labels: {app.kubernetes.io/name: servedby}
data:
  # After a change: kubectl rollout restart deployment/servedby
  config.yaml: |
    database: {file: /run/secrets/servedby/database}
    proxy_login: {file: /run/secrets/servedby/proxy-login}
    admin_token: {file: /run/secrets/servedby/admin-token}
    drain: 120s # Long answers may finish. Keep terminationGracePeriodSeconds 30 above it.
    probes:
      enabled: false # Probes cost money. docs/reference/config.md has their budget.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: servedby
  labels: {app.kubernetes.io/name: servedby}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: servedby}
  strategy:
    # A release that migrates the database cannot be rolled out: scale to 0 first.
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: servedby}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They would add variables that begin with SERVEDBY_.
      terminationGracePeriodSeconds: 150
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: servedby}
      containers:
        - name: servedby
          image: registry.example.com/servedby:0.1.0 # Build the Dockerfile, and name it here.
          args: [serve, --listen, "0.0.0.0:8080", --admin, "0.0.0.0:9464", --log-json]
          env:
            - {name: SERVEDBY_CONFIG, value: /etc/servedby/config.yaml}
          ports:
            - {name: proxy, containerPort: 8080}
            - {name: admin, containerPort: 9464}
          startupProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            failureThreshold: 6
          lifecycle:
            # SIGTERM closes the port, so every node must first have stopped sending to it.
            preStop:
              sleep: {seconds: 10}
          resources:
            # No limit on CPU: to throttle the proxy is to stall its streams.
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/servedby, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/servedby, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: servedby}
        - name: secrets
          secret:
            secretName: servedby
            defaultMode: 288 # 0440
            items:
              - {key: database, path: database}
              - {key: proxy-login, path: proxy-login}
              - {key: admin-token, path: admin-token}
        - name: data # Only copies: a new pod gets the CA and the hash key from the database.
          emptyDir: {sizeLimit: 256Mi}
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: servedby
  labels: {app.kubernetes.io/name: servedby}
spec:
  selector: {app.kubernetes.io/name: servedby}
  sessionAffinity: ClientIP # Conversations without a session id stay whole.
  ports:
    - {name: proxy, port: 8080, targetPort: proxy}
    - {name: admin, port: 9464, targetPort: admin}
---
apiVersion: v1
kind: Service
metadata:
  name: servedby-pods # Gives Prometheus each pod's address. See prometheus.kubernetes.yml.
  labels: {app.kubernetes.io/name: servedby}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: servedby}
  ports:
    - {name: admin, port: 9464, targetPort: admin}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: servedby
  labels: {app.kubernetes.io/name: servedby}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: servedby}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: servedby
  labels: {app.kubernetes.io/name: servedby}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: servedby}
  policyTypes: [Ingress]
  ingress:
    # This namespace, and those of your apps: kubectl label namespace NAME servedby-client=true
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {servedby-client: "true"}
      ports: [{port: proxy}, {port: admin}]
    # The namespace of Prometheus.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: admin}]
