"""Fine-tuned models in the report: a card and a table of their gains over their start and the champion."""

from collections.abc import Sequence

from hyperinr.studies.page.page import Page
from hyperinr.studies.page.tables import (
    MODEL,
    PSNR,
    SSIM,
    Cell,
    Column,
    Table,
    card_figure,
    counted,
    decibels,
)
from hyperinr.studies.results import Duel, verdict
from hyperinr.studies.superres import WHOLE_SIDE

RIVALS = {"start": "its start", "champion": "the champion"}
CAPTION = (
    "The gain is taken image by image, ± its 95% interval by Student's t; patches of one file count as one "
    "image. The champion is the one from when the model was trained."
)


def write_duels(duels: Sequence[Duel], page: Page) -> None:
    if not duels:
        return
    _headline(duels, page)
    columns = [Column("Gain (dB)", "+.2f"), Column("Verdict"), PSNR, Column("The other's PSNR", ".2f"), SSIM]
    columns += [Column("The other's SSIM", ".4f"), Column("Images won", ","), Column("Scored on")]
    table = Table(f"{page.name}-fine-tuning", [MODEL, Column("Against"), *columns])
    for duel in duels:
        ours, theirs, name = duel.model, duel.rival, duel.model.method
        against = RIVALS[duel.role] + f", at x{duel.scale}" * (duel.scale > 1)
        cells: list[Cell] = [name, against, duel.estimate, verdict(duel.estimate), ours.psnr, theirs.psnr]
        table.rows.append([*cells, ours.ssim, theirs.ssim, duel.wins, _images(duel)])
    groups = page.groups_of(duel.model.method for duel in duels)
    origins = {f"{of.entry} began from {of.record.origin.source}.": "" for of in groups if of.record.origin}
    cropped = [f"A larger image is scored in its central {WHOLE_SIDE:,} px."] * (duels[0].scale > 1)
    caption = " ".join([CAPTION, *cropped, *origins])
    page.template(
        "<h3>Fine-tuning</h3>{{ parts.table(table, caption) }}<h3>Beside the baselines</h3>",
        table=table,
        caption=caption,
    )


def _headline(duels: Sequence[Duel], page: Page) -> None:
    group = page.best(duel.model.method for duel in duels)
    first = next(duel for duel in duels if duel.model.method == group.first)
    gains = {(duel.model.method, duel.role): duel.estimate for duel in duels if duel.scale == first.scale}
    gain = group.mean(lambda name: gains.get((name, "start")))
    champion = group.mean(lambda name: gains.get((name, "champion")))
    scale = f" at x{first.scale}" * (first.scale > 1)
    detail = f"{group.title}, over its start{scale}, on {_images(first)}: {verdict(gain)}"
    beside = {"over the champion": "none to compare" if champion is None else decibels(champion, "+.2f")}
    page.headline("Fine-tuned", *card_figure(gain, "+.2f"), detail, beside)


def _images(duel: Duel) -> str:
    return (
        f"patches of {counted(duel.files, 'test image')}"
        if duel.are_patches
        else counted(duel.files, "whole test image")
    )
