"""The sections of the steps that study trained models."""

from typing import Literal

from hyperinr.settings.section import Section


class LpipsSettings(Section):
    backbone: Literal["vgg", "alex", "none"] = "vgg"
    weights: str | None = None


class EvaluateSettings(Section):
    pass


class RefineSettings(Section):
    pass


class ProbeSettings(Section):
    pass


class SuperresSettings(Section):
    pass


class ReportSettings(Section):
    pass
