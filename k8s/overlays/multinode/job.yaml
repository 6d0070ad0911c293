apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: hyperinr-train
spec:
  runtimeRef:
    kind: TrainingRuntime
    name: hyperinr
  trainer:
    image: hyperinr:latest
    numNodes: 2
    command: [python, -m, hyperinr.pipeline.kubeflow.multinode]
    args:
      - --params=/params/params.yaml
      - --set=tracking.uri=http://hyperinr-mlflow:5000
      - --model=local-siren
      - --data-remote=s3://hyperinr/dvc
      - --data-hash=FILL-IN # the md5 of outputs/data in dvc.lock
      - --gpus=2 # as below
    resourcesPerNode:
      limits:
        cpu: "4"
        memory: 16Gi
        nvidia.com/gpu: 2
