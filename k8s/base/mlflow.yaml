apiVersion: apps/v1
kind: Deployment
metadata:
  name: hyperinr-mlflow
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: hyperinr-mlflow
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hyperinr-mlflow
        sidecar.istio.io/inject: "false" # pipeline pods are outside the mesh too
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: mlflow
          image: hyperinr
          command: [mlflow, server]
          args:
            - --host=0.0.0.0
            - --port=5000
            - --workers=1
            # The password comes from PGPASSWORD, so it is in no command line or log.
            - --backend-store-uri=postgresql+psycopg2://mlflow@hyperinr-postgres:5432/mlflow
            - --artifacts-destination=s3://$(BUCKET)/mlflow
            # Any other name gets 403, except on /health: the probes would not show it.
            - --allowed-hosts=hyperinr-mlflow:5000,hyperinr-mlflow.$(NAMESPACE):5000,hyperinr-mlflow.$(NAMESPACE).svc:5000,hyperinr-mlflow.$(NAMESPACE).svc.cluster.local:5000,localhost:*,127.0.0.1:*
          envFrom:
            - configMapRef:
                name: hyperinr
            - secretRef:
                name: hyperinr-s3
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef:
                  name: hyperinr-postgres
                  key: password
            - name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION # its workers take 2 GB, and nothing here uses them
              value: "false"
            - name: MLFLOW_DISABLE_TELEMETRY
              value: "true"
            - name: MLFLOW_MODEL_CATALOG_URI
              value: ""
          ports:
            - name: http
              containerPort: 5000
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 50m, memory: 1Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: scratch, mountPath: /tmp, subPath: tmp}
            - {name: scratch, mountPath: /home/hyperinr, subPath: home}
      volumes:
        - name: scratch
          emptyDir:
            sizeLimit: 4Gi
---
apiVersion: v1
kind: Service
metadata:
  name: hyperinr-mlflow
spec:
  selector:
    app.kubernetes.io/name: hyperinr-mlflow
  ports:
    - {name: http, port: 5000, targetPort: http}
