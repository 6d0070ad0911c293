"""What the script inside each registered model calls. A store keeps that script, so these names stay."""

from hyperinr.pipeline.tracking.request_forms import check_body, rows_of
from hyperinr.pipeline.tracking.serving import answer

__all__ = ["answer", "check_body", "rows_of"]
