"""The `cluster` section."""

from hyperinr.settings.section import Section


class ClusterSettings(Section):
    pass
