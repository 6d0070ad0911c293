apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata:
  name: hyperinr
  labels:
    trainer.kubeflow.org/framework: torch
spec:
  mlPolicy:
    torch: {} # Trainer sets the PET_* variables that torchrun reads
  template:
    spec:
      failurePolicy:
        maxRestarts: 2 # all nodes together, from the checkpoint on S3
      replicatedJobs:
        - name: node
          template:
            metadata:
              labels:
                trainer.kubeflow.org/trainjob-ancestor-step: trainer
            spec:
              backoffLimit: 0
              template:
                metadata:
                  labels:
                    app.kubernetes.io/name: hyperinr-step
                    app.kubernetes.io/component: multinode
                    sidecar.istio.io/inject: "false"
                spec:
                  restartPolicy: Never
                  automountServiceAccountToken: false
                  securityContext:
                    runAsNonRoot: true
                    runAsUser: 1000
                    runAsGroup: 1000
                    seccompProfile:
                      type: RuntimeDefault
                  tolerations:
                    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
                  containers:
                    - name: node
                      image: hyperinr:latest
                      envFrom:
                        - configMapRef:
                            name: hyperinr
                        - secretRef:
                            name: hyperinr-s3
                      env:
                        - {name: TMPDIR, value: /scratch}
                      securityContext:
                        allowPrivilegeEscalation: false
                        capabilities:
                          drop: [ALL]
                      volumeMounts:
                        - {name: params, mountPath: /params, readOnly: true}
                        - {name: scratch, mountPath: /scratch}
                        - {name: shm, mountPath: /dev/shm}
                  volumes:
                    - name: params
                      configMap:
                        name: hyperinr-params
                    - name: scratch
                      emptyDir: {sizeLimit: 20Gi}
                    - name: shm
                      emptyDir: {medium: Memory, sizeLimit: 2Gi}
---
# torch's rendezvous has no login: only the job's own nodes may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hyperinr-multinode
spec:
  podSelector: &nodes
    matchLabels:
      app.kubernetes.io/name: hyperinr-step
      app.kubernetes.io/component: multinode
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *nodes
