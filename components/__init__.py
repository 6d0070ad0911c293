"""One Kubeflow component for each step. Only a function's own text reaches its pod, so it imports inside."""

from functools import partial

from kfp import dsl

# The image holds kfp and hyperinr, so a pod installs nothing. `Plan.place` names the real image.
component = partial(dsl.component, base_image="hyperinr", install_kfp_package=False)
