"""The environment of a step's pod.

Kubeflow's launcher runs in the same container and reads the AWS variables too, so ours would send its
artifacts to our store. They travel under other names, and get their own back inside the step.
"""

import os

IN_CLUSTER = "HYPERINR_IN_CLUSTER"
PREFIX = "HYPERINR_STEP_"
S3_SETTINGS = (
    "AWS_ENDPOINT_URL",
    "AWS_DEFAULT_REGION",
    "AWS_REQUEST_CHECKSUM_CALCULATION",
    "AWS_RESPONSE_CHECKSUM_VALIDATION",
)


def name_in_pod(variable: str) -> str:
    return PREFIX + variable if variable.startswith("AWS_") else variable


def restore_names() -> None:
    ours = {name.removeprefix(PREFIX): value for name, value in os.environ.items() if name.startswith(PREFIX)}
    if "AWS_ACCESS_KEY_ID" in ours:  # a token that came with other keys would spoil these
        os.environ.pop("AWS_SESSION_TOKEN", None)
    os.environ.update(ours)


def is_in_cluster() -> bool:
    return bool(os.environ.get(IN_CLUSTER))
