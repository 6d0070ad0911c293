apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hyperinr-s3
spec:
  serviceName: hyperinr-s3
  selector:
    matchLabels:
      app.kubernetes.io/name: hyperinr-s3
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hyperinr-s3
        sidecar.istio.io/inject: "false"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: seaweedfs
          image: chrislusf/seaweedfs:4.18
          command:
            - sh
            - -ec
            # Without keys SeaweedFS would let anyone in. Only its S3 side checks them, so the rest is on loopback.
            - |
              : "${AWS_ACCESS_KEY_ID:?}" "${AWS_SECRET_ACCESS_KEY:?}"
              exec weed server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 \
                -master.peers=none -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=100 \
                -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
          envFrom:
            - configMapRef:
                name: hyperinr
            - secretRef:
                name: hyperinr-s3
          ports:
            - name: s3
              containerPort: 8333
          startupProbe: # also creates the bucket
            exec:
              command:
                - sh
                - -c
                - printf 's3.bucket.create -name %s\ns3.bucket.list\n' "$BUCKET" | weed shell -master=127.0.0.1:9333 | grep -q "$BUCKET.*size"
            periodSeconds: 5
            timeoutSeconds: 20
            failureThreshold: 30
          readinessProbe:
            httpGet: {path: /healthz, port: s3}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: s3}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 20m, memory: 512Mi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir:
            sizeLimit: 1Gi
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 50Gi
---
apiVersion: v1
kind: Service
metadata:
  name: hyperinr-s3
spec:
  selector:
    app.kubernetes.io/name: hyperinr-s3
  ports:
    - {name: s3, port: 8333, targetPort: s3}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hyperinr-s3
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: hyperinr-s3
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: In, values: [hyperinr-mlflow, hyperinr-step]}
      ports:
        - port: 8333
