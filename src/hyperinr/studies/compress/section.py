"""Compression in the report: BD-rates, and the curves behind them."""

from hyperinr.studies.compress import CompressResults
from hyperinr.studies.page.page import Page
from hyperinr.studies.page.tables import counted

INTRODUCTION = (
    "Each codec wrote a whole file of the same {images}, at several qualities. A BD-rate is how many more "
    "bits a codec takes than another at equal PSNR, averaged over 30 to 40 dB: -50% is half the size. JPEG "
    "has optimised tables; WebP and AVIF have Pillow's defaults, which are not tuned for PSNR."
)
SMALL = (
    " On small images, much of a file is its header: about 300 bytes for JPEG and AVIF, and 30 for the "
    "others."
)


def write(results: CompressResults, page: Page) -> None:
    _headline(results, page)
    curves = results.models | results.baselines
    images = counted(results.images, "whole test image" if results.are_whole else "test image")
    page.text(INTRODUCTION.format(images=images) + SMALL * (not results.are_whole))
    columns = {"Method": "", **{f"BD-rate against {other} (%)": "+.1f" for other in results.baselines}}
    rows = [
        [name, *(curve.bd_rates.get(other, "") for other in results.baselines)]
        for name, curve in curves.items()
    ]
    page.table("compression", columns, rows)
    charts = {
        f"Rate and {title.split()[0]}": page.chart_of(lines, "bits a pixel", title)
        for metric, title in (("psnr", "PSNR (dB)"), ("ssim", "SSIM"))
        if (
            lines := {
                name: (one.bits_per_pixel, scores)
                for name, one in curves.items()
                if None not in (scores := getattr(one, metric))
            }
        )
    }
    page.template("{{ parts.charts(charts) }}", charts=charts)
    page.notes(results.notes)


def _headline(results: CompressResults, page: Page) -> None:
    group = page.best(results.models)

    def against(other: str) -> float | None:
        return group.mean(lambda name: results.models[name].bd_rates[other])

    rates = {other: f"{rate:+.1f}" for other in results.baselines if (rate := against(other)) is not None}
    if rates:
        main, figure = rates.popitem()  # the strongest classic codec comes last
        detail = f"{group.title}. BD-rate on the test images; below zero is smaller."
        others = {f"against {other}": f"{rate}%" for other, rate in rates.items()}
        page.headline(f"Bits against {main}", figure, "%", detail, others)
