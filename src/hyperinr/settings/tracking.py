"""The `tracking` section."""

from hyperinr.settings.section import Section


class TrackingSettings(Section):
    uri: str | None = None
