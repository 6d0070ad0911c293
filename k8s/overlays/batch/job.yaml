apiVersion: batch/v1
kind: Job
metadata:
  name: hyperinr-upscale
spec:
  completionMode: Indexed
  completions: 4 # as in --shard below
  parallelism: 4
  backoffLimitPerIndex: 2 # a shard goes on where it stopped, and one that fails does not stop the others
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hyperinr-step # which the network policies admit to MLflow and S3
        app.kubernetes.io/component: batch
        sidecar.istio.io/inject: "false"
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: upscale
          image: hyperinr
          command: [hyperinr, upscale]
          args:
            - s3://$(BUCKET)/inbox
            - --output=s3://$(BUCKET)/upscaled
            - --scale=2
            # Each pod looks an alias up when it starts. With a version, models:/NAME/3, all are sure to agree.
            - --model=models:/lab.upscaler@champion
            - --shard=$(JOB_COMPLETION_INDEX)/4
          envFrom:
            - configMapRef:
                name: hyperinr
            - secretRef:
                name: hyperinr-s3
          env:
            - name: MLFLOW_TRACKING_URI
              value: http://hyperinr-mlflow:5000
            - name: OMP_NUM_THREADS # torch would take a thread for each of the node's cores
              valueFrom:
                resourceFieldRef: {resource: limits.cpu}
          resources:
            requests: {cpu: "2", memory: 2Gi}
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
            sizeLimit: 4Gi
