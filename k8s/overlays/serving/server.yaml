apiVersion: apps/v1
kind: Deployment
metadata:
  name: hyperinr-serving
spec: # no `replicas`: each apply would undo the autoscaler's choice
  selector:
    matchLabels:
      app.kubernetes.io/name: hyperinr-serving
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hyperinr-serving
        sidecar.istio.io/inject: "false"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 310 # it includes preStop
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: serving
          image: hyperinr
          command: [mlflow, models, serve]
          args:
            - --model-uri=$(MODEL)
            - --env-manager=local
            - --host=0.0.0.0
            - --port=8080
            - --timeout=300
          envFrom:
            - configMapRef:
                name: hyperinr-serving
          env:
            - name: MLFLOW_TRACKING_URI
              value: http://hyperinr-mlflow:5000
            - name: MLFLOW_ENABLE_PROXY_MULTIPART_DOWNLOAD # the model comes through MLflow, so the pod needs no S3
              value: "false"
            # torch would take a thread for each of the node's cores. The pod would then be throttled, probes and all.
            - name: OMP_NUM_THREADS
              valueFrom:
                resourceFieldRef: {resource: limits.cpu}
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /ping, port: http}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /ping, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /ping, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            preStop: # the Service stops sending requests, and those under way get their whole --timeout
              exec:
                command: [sleep, "305"]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 4Gi}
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
            sizeLimit: 2Gi
---
apiVersion: v1
kind: Service
metadata:
  name: hyperinr-serving
spec:
  selector:
    app.kubernetes.io/name: hyperinr-serving
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# It needs the cluster's metrics server.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: hyperinr-serving
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: hyperinr-serving}
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 100} # of the request, which is half the limit
