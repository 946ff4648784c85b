# Two servers that share a PostgreSQL of yours. Change the image and the host. See docs/deploy.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hintsmith
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: hintsmith
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "3000"
    spec:
      automountServiceAccountToken: false
      # Its service would otherwise set variables that start with HINTSMITH_.
      enableServiceLinks: false
      # The pod's first process then reaps what a killed job leaves behind.
      shareProcessNamespace: true
      # 5 seconds to leave the service, 20 for running jobs, and time to return the rest.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # A custom profile must allow the three landlock_* system calls, or the server does not start.
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: hintsmith
          image: registry.example.com/hintsmith:0.2.0
          ports:
            - name: http
              containerPort: 3000
          envFrom:
            - secretRef:
                name: hintsmith
          env:
            - name: HINTSMITH_PRIVATE_KEY_FILE
              value: /etc/hintsmith/private-key.pem
            # Required here: with SQLite, each pod would have a queue of its own, and lose it.
            - name: HINTSMITH_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: hintsmith-database
                  key: url
            - name: HINTSMITH_WORKERS
              value: "1"
          # Give each worker two cores, and more memory than HINTSMITH_JOB_MEMORY_MB.
          resources:
            requests:
              cpu: "2"
              memory: 3Gi
              ephemeral-storage: 16Gi
            limits:
              memory: 3Gi
          # /healthz reaches the database, and a restart does not bring that back.
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
          startupProbe:
            tcpSocket:
              port: http
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            tcpSocket:
              port: http
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: key
              mountPath: /etc/hintsmith
              readOnly: true
            - name: data
              mountPath: /data
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: key
          secret:
            secretName: hintsmith-key
            defaultMode: 0440
        # Caches and scratch copies. Keep it above HINTSMITH_CACHE_MB.
        - name: data
          emptyDir:
            sizeLimit: 15Gi
        - name: tmp
          emptyDir:
            sizeLimit: 1Gi
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hintsmith
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hintsmith
---
apiVersion: v1
kind: Service
metadata:
  name: hintsmith
spec:
  selector:
    app.kubernetes.io/name: hintsmith
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: hintsmith
  annotations:
    # GitHub sends up to 25 MB. Other controllers have their own setting, or no limit.
    nginx.ingress.kubernetes.io/proxy-body-size: 25m
spec:
  tls:
    - hosts: [hintsmith.example.com]
      secretName: hintsmith-tls
  rules:
    - host: hintsmith.example.com
      http:
        paths:
          # Only this route: /metrics and /healthz stay inside the cluster.
          - path: /webhook
            pathType: Exact
            backend:
              service:
                name: hintsmith
                port:
                  name: http
