apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hyperinr-postgres
spec:
  serviceName: hyperinr-postgres
  selector:
    matchLabels:
      app.kubernetes.io/name: hyperinr-postgres
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hyperinr-postgres
        sidecar.istio.io/inject: "false"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999 # the image's postgres user
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: postgres
          image: postgres:18
          env:
            - {name: POSTGRES_USER, value: mlflow}
            - {name: POSTGRES_DB, value: mlflow}
            # A subfolder, since PostgreSQL must own its folder and root owns the volume.
            - {name: PGDATA, value: /var/lib/postgresql/mlflow}
            - name: POSTGRES_PASSWORD # the image refuses to start with an empty one
              valueFrom:
                secretKeyRef:
                  name: hyperinr-postgres
                  key: password
          ports:
            - name: postgres
              containerPort: 5432
          startupProbe:
            exec: &ready
              command: [pg_isready, --host=127.0.0.1, --username=mlflow]
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            exec: *ready
            timeoutSeconds: 5
          livenessProbe:
            exec: *ready
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 20m, memory: 256Mi}
            limits: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: scratch, mountPath: /var/run/postgresql, subPath: run}
            - {name: scratch, mountPath: /tmp, subPath: tmp}
      volumes:
        - name: scratch
          emptyDir:
            sizeLimit: 256Mi
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
---
apiVersion: v1
kind: Service
metadata:
  name: hyperinr-postgres
spec:
  selector:
    app.kubernetes.io/name: hyperinr-postgres
  ports:
    - {name: postgres, port: 5432, targetPort: postgres}
