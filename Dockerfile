# One image for the pipeline's steps and for the MLflow server. docs/kubernetes.md has the build commands.

# Any base with Python 3.14 and its venv module.
ARG BASE=python:3.14-slim
FROM ${BASE}

ENV PATH=/opt/venv/bin:$PATH
WORKDIR /tmp/build

# Empty takes torch from pip's own index, with CUDA 13. PyTorch's indexes have builds for CUDA 12 and for CPUs.
ARG TORCH_INDEX=""
COPY constraints.txt ./
# pip first: given a pin that this Python cannot take, an old one searches on and on instead of failing.
RUN python3 -m venv /opt/venv \
    && pip install --no-cache-dir --upgrade pip \
    && pip install --no-cache-dir ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} \
        $(grep -E '^(torch|torchvision)==' constraints.txt)

# The dependencies come before the code, so that a change of code rebuilds and pushes only small layers.
# To list them, the build backend needs the project's files to exist.
COPY pyproject.toml ./
RUN touch README.md dvc.yaml pipeline.py .dvcignore .gitignore && mkdir components \
    && pip install --no-cache-dir --constraint constraints.txt --only-deps '.[pipeline,kubeflow]' \
    && pip install --no-cache-dir --constraint constraints.txt psycopg2-binary

COPY README.md dvc.yaml pipeline.py .dvcignore .gitignore ./
COPY components components
COPY src src
RUN pip install --no-cache-dir --no-deps . && rm -rf /tmp/build

WORKDIR /home/hyperinr
# The LPIPS backbones to include: vgg, alex, both or none. Steps never download them.
ARG LPIPS="vgg alex"
RUN for backbone in $LPIPS; do \
        HF_HOME=/tmp/weights TORCH_HOME=/tmp/weights python -c "from pathlib import Path; \
from hyperinr.metrics.lpips import save_weights; \
save_weights('$backbone', Path('/opt/lpips/$backbone.safetensors'))" || exit 1; \
    done \
    && rm -rf /tmp/weights \
    && useradd --non-unique --uid 1000 --home-dir /home/hyperinr --no-create-home hyperinr \
    && chown 1000:1000 /home/hyperinr

# GKE mounts the node's NVIDIA driver under /usr/local/nvidia, and leaves it to the image to look there.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    HOME=/home/hyperinr \
    HYPERINR_LPIPS_DIR=/opt/lpips \
    PYTHONUNBUFFERED=1 \
    HF_HUB_OFFLINE=1 \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    DVC_NO_ANALYTICS=1
# Numbers, so that Kubernetes can tell that this is not root.
USER 1000:1000
CMD ["hyperinr", "--help"]
