"""What each task of the Kubeflow DAG is given: its settings, its pod, and whether it may be cached."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from kfp import dsl, kubernetes

from hyperinr.data.sources.source import Source
from hyperinr.errors import UsageError
from hyperinr.io.s3 import is_s3
from hyperinr.pipeline.kubeflow.encoding import encode
from hyperinr.pipeline.kubeflow.environment import IN_CLUSTER, S3_SETTINGS, name_in_pod
from hyperinr.pipeline.kubeflow.sizing import PodSize
from hyperinr.pipeline.kubeflow.survey import Survey, plugins_of, survey
from hyperinr.pipeline.kubeflow.versions import OLDEST, WITH_RETRY_POLICY, WITH_SECURITY_CONTEXT, Version
from hyperinr.pipeline.params import SWEPT, Settings
from hyperinr.pipeline.steps import find_step
from hyperinr.pipeline.study import models_for
from hyperinr.settings.cluster import Resources
from hyperinr.studies import STANDARD
from hyperinr.studies.study import Study

# The first looks at the source as it is now. The others write to MLflow, of which the cache knows nothing.
ALWAYS_RUN = ("fingerprint", "report", "register")
USER = 1000  # the Dockerfile's
VOLUME = "/scratch"
SHARED_MEMORY = "/dev/shm"
POD_NAME = "hyperinr-step"  # what the network policies in k8s/ let in
# Argo counts running time towards this, and kills a retry that passes it. Kubeflow's default is one hour.
RETRY_WINDOW = "90d"
LONGEST_ARGUMENT = 120_000  # Linux allows 128 KiB, and a loop's items reach Kubeflow's driver as one


@dataclass(frozen=True)
class Plan:
    settings: Settings
    local_folder: Path | None = None
    """Set for a run on this machine, which has no pods and keeps everything here."""
    server: Version = OLDEST
    """The pipeline uses nothing newer."""
    use_cache: bool = True

    @property
    def storage(self) -> str:
        return str(self.local_folder / "storage") if self.local_folder else self.settings.cluster.storage

    @property
    def parallel_models(self) -> int:
        return 1 if self.local_folder else 0  # 0 is all at once

    @cached_property
    def studies(self) -> dict[str, Study]:
        return self.settings.chosen_studies()

    @cached_property
    def survey(self) -> Survey:
        return survey(self.settings)

    @cached_property
    def checked(self) -> Settings:
        """With each model's whole settings."""
        return self.settings.with_models(self.survey.models)

    def models(self) -> list[dict[str, str]]:
        """One item for each training task, which sees no other model's settings or plugins."""
        items = [
            {"label": name, "settings": self._encode(["project", "tracking"], [name], self._plugins([name]))}
            for name in self.settings.models
        ]
        if not self.local_folder and len(json.dumps(items)) > LONGEST_ARGUMENT:
            raise UsageError(f"{len(items)} models do not fit into one Kubeflow run: submit them in parts.")
        return items

    def settings_for(self, step: str) -> str:
        """Only what the step reads, since this is part of its cache key."""
        if step in ("fingerprint", "prepare"):
            places = self.settings.cluster.model_dump(include={"mounts", "storage"})
            plugins = plugins_of([type(Source.of(self.settings.data))])
            return self._encode(["data"], [], plugins, {"cluster": places} if step == "fingerprint" else {})
        study, models = self.studies.get(step), list(self.settings.models)
        studies = {step: study} if study else self.studies
        keys = {name: one.model_dump(mode="json") for name, one in studies.items()}
        more = {name: keys.pop(name, False) for name in STANDARD} | {"studies": keys}
        plugins = plugins_of(map(type, studies.values())) | self.survey.study_plugins.get(step, set())
        plugins |= self._plugins(models_for(study, self.checked) if study else models)
        sent = [] if study and not study.needs_models else models
        return self._encode(find_step(self.settings, step).sections, sent, plugins, more)

    def gpus(self, step: str) -> int:
        return self.settings.cluster.resources(step).gpus

    def place(self, task: dsl.PipelineTask, step: str) -> dsl.PipelineTask:
        """Give `task` the pod of `step`."""
        task.set_caching_options(self._is_cached(step))
        if self.local_folder:
            return task
        cluster = self.settings.cluster
        task.set_container_image(cluster.image)
        if self.is_on_nodes:
            kubernetes.set_image_pull_policy(task, "Never")
        elif not self.is_pinned:  # or nodes could run different code under one tag
            kubernetes.set_image_pull_policy(task, "Always")
        if cluster.pull_secrets:
            kubernetes.set_image_pull_secrets(task, list(cluster.pull_secrets))
        if cluster.retries:
            task.set_retry(cluster.retries, "30s", 2, RETRY_WINDOW, policy=self._retry_policy)
        if (
            self.server >= WITH_SECURITY_CONTEXT
        ):  # the image's own user; the restricted standard wants it said
            kubernetes.set_security_context(task, run_as_user=USER, run_as_group=USER, run_as_non_root=True)
        kubernetes.add_pod_label(task, "app.kubernetes.io/name", POD_NAME)
        _ask_for(task, cluster.resources(step), self.survey.pods[step])
        self._add_volumes(task)
        self._add_environment(task)
        return task

    @property
    def is_pinned(self) -> bool:
        return "@sha256:" in self.settings.cluster.image

    @property
    def is_on_nodes(self) -> bool:
        """Whether the image's name leads to no registry, as after `kind load`."""
        return "/" not in self.settings.cluster.image

    @property
    def _retry_policy(self) -> str | None:
        policy = self.settings.cluster.retry_policy
        if policy != "auto":
            return policy
        return "Always" if self.server >= WITH_RETRY_POLICY else None

    def _is_cached(self, step: str) -> bool:
        if self.local_folder or not (self.use_cache and self.is_pinned) or step in ALWAYS_RUN:
            return False
        return not (self._has_own_lpips and step in self.studies and self.studies[step].uses_lpips)

    @property
    def _has_own_lpips(self) -> bool:
        """Such a file can change unseen."""
        weights = self.settings.lpips.weights or ""
        return is_s3(weights) or self.settings.cluster.is_mounted(weights)

    def _encode(
        self,
        sections: Iterable[str],
        models: list[str],
        plugins: set[str],
        more: dict[str, Any] | None = None,
    ) -> str:
        # What `from` gives depends on the data, so it is left to the pod.
        tuned = {name: model for name in models if (model := self.settings.models[name]).start}
        tree = self.checked.with_models(tuned).tree(models)
        if not self.local_folder:
            tree["tracking"]["uri"] = self.settings.cluster.tracking_uri
        kept = {name: tree[name] for name in (*sections, *(("models", SWEPT) if models else ()))}
        return encode(kept | (more or {}) | {"plugins": sorted(plugins)})

    def _plugins(self, models: Iterable[str]) -> set[str]:
        return {plugin for name in models for plugin in self.survey.model_plugins[name]}

    def _add_volumes(self, task: dsl.PipelineTask) -> None:
        """Each pod has a volume of its own, so pods can run at once on any nodes."""
        cluster = self.settings.cluster
        if cluster.storage_class:
            kubernetes.add_ephemeral_volume(
                task,
                "hyperinr-scratch",
                VOLUME,
                ["ReadWriteOnce"],
                cluster.volume_size,
                cluster.storage_class,
            )
        else:
            kubernetes.empty_dir_mount(task, "hyperinr-scratch", VOLUME, size_limit=cluster.volume_size)
        for claim, folder in cluster.mounts.items():
            kubernetes.mount_pvc(task, claim, folder)

    def _add_environment(self, task: dsl.PipelineTask) -> None:
        cluster = self.settings.cluster
        for name, value in {IN_CLUSTER: "1", "TMPDIR": VOLUME, "XDG_CACHE_HOME": f"{VOLUME}/cache"}.items():
            task.set_env_variable(name, value)
        address = {name: name_in_pod(name) for name in S3_SETTINGS}
        kubernetes.use_config_map_as_env(task, cluster.config_map, address, optional=True)
        for secret, keys in cluster.secrets.items():
            kubernetes.use_secret_as_env(task, secret, {key: name_in_pod(key) for key in keys})


def _ask_for(task: dsl.PipelineTask, resources: Resources, size: PodSize) -> None:
    task.set_cpu_request(f"{size.cpus:g}").set_cpu_limit(str(size.cpu_limit))
    task.set_memory_request(size.memory)
    if resources.memory:  # an estimate is no reason to kill a step
        task.set_memory_limit(resources.memory)
    # Libraries would start a thread for each core of the node.
    task.set_env_variable("OMP_NUM_THREADS", str(size.threads))
    kubernetes.empty_dir_mount(task, "hyperinr-shm", SHARED_MEMORY, "Memory", resources.shared_memory)
    if resources.gpus:  # constants: inside a loop, Kubeflow cannot take these from a pipeline parameter
        task.set_accelerator_type(resources.gpu_type).set_accelerator_limit(resources.gpus)
    for label, value in resources.node_selector.items():
        kubernetes.add_node_selector(task, label, value)
    for toleration in resources.tolerations:
        kubernetes.add_toleration(task, **toleration.model_dump())
