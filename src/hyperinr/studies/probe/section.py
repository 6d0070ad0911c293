"""The probe in the report: accuracies beside their controls, by attribute and by layer."""

from pathlib import Path

from hyperinr.studies.page.page import Page
from hyperinr.studies.page.tables import COSTS, MODEL, Cell, Column, Table, show
from hyperinr.studies.probe import Probe, ProbeResults, mistakes

ACCURACY = [Column("Accuracy", ".1%", bar=True), Column("95% from", ".1%"), Column("95% to", ".1%")]


def write(results: ProbeResults, page: Page) -> None:
    _headline(results, page)
    page.template(
        Path(__file__).with_suffix(".html"),
        probe=results,
        table=_probe(results, page),
        attributes=_probe_attributes(results, page),
        layers=_probe_layers(results),
        confusion=_probe_confusion(results, page),
        mistakes=mistakes,
    )


def _headline(results: ProbeResults, page: Page) -> None:
    rows, attributes = results.models, len(page.data.attributes)
    assert results.pixels is not None
    plain = [name for name, row in rows.items() if row.activations is None]
    group = max(
        page.groups_of(plain or rows),
        key=lambda group: group.mean(lambda name: rows[name].weights.validation_accuracy) or 0,
    )
    task = f"Mean of {attributes:,} attributes" if attributes else f"{results.classes:,} classes"
    detail = f"{task}, from the weights of {group.title}{'' if plain else ', which has a further loss'}."
    controls = {
        "before training": group.mean(lambda name: rows[name].untrained.accuracy),
        "random convolutions": rows[group.first].convolved.accuracy,
        "pixels": results.pixels.accuracy,
        **({"majority": results.majority} if attributes else {}),
    }
    accuracy = group.mean(lambda name: 100 * rows[name].weights.accuracy)
    baselines = {title: show(value, ".1%") for title, value in controls.items()}
    page.headline("Linear probe", f"{accuracy:.1f}", "%", detail, baselines)


def _probe(results: ProbeResults, page: Page) -> Table:
    data = page.data
    lines: list[tuple[str, str, int, Probe]] = []
    for name, row in results.models.items():
        lines += [
            (name, "weights", row.weight_count, row.weights),
            (name, "latent", row.latent_size, row.latent),
            (name, "untrained", row.weight_count, row.untrained),
        ]
        lines += [(name, "activations alone", row.weight_count, row.activations)] if row.activations else []
    for what, control in [("random convolutions", "convolved"), ("random", "random"), ("PCA", "pca")]:
        probes = filter(None, (getattr(row, control) for row in results.models.values()))
        lines += [("no model", f"{what}, {one.features:,}", one.features, one) for one in probes]
    if results.pixels:
        lines.append(("no model", "pixels", data.channels * data.size**2, results.pixels))
    sizes = [Column("Numbers", ","), Column("After pooling", ",")]
    return Table(
        "probe",
        [MODEL, Column("Features"), *ACCURACY, *sizes, Column("Penalty", "g"), *COSTS],
        [
            [
                name,
                what,
                *_accuracy(probe),
                numbers,
                probe.features,
                probe.regularisation,
                *page.costs("" if what == "untrained" else name),
            ]
            for name, what, numbers, probe in lines
        ],
        lambda row: row[1] != "weights",
    )


def _probe_attributes(results: ProbeResults, page: Page) -> Table:
    names = page.data.attributes
    if not (names and results.pixels):
        return Table("probe-attributes", [])
    probes = {name: results.models[name].weights for name in page.shown(results.models)}
    probes["From pixels"] = results.pixels
    figures = {title: [probe.accuracy, *probe.attributes] for title, probe in probes.items()}
    figures["Commonest answer"] = [results.majority, *results.majorities]
    return Table(
        "probe-attributes",
        [Column("Attribute"), *(Column(title, ".1%") for title in figures)],
        [list(cells) for cells in zip(["mean of all", *names], *figures.values(), strict=True)],
        lambda row: False,
    )


def _probe_layers(results: ProbeResults) -> Table:
    decibels = [Column("PSNR intact", ".2f"), Column("PSNR with its mean", ".2f")]
    counts = [Column("Weights", ","), Column("Probed", ",")]
    table = Table(
        "probe-layers", [MODEL, Column("Layer"), Column("Loss (dB)", "z.2f"), *ACCURACY, *decibels, *counts]
    )
    for name, row in results.models.items():
        for layer in row.layers:
            loss, scores = row.intact_psnr - layer.ablated_psnr, (row.intact_psnr, layer.ablated_psnr)
            sizes = layer.weight_count, layer.probe.features if layer.probe else 0
            table.rows.append([name, layer.number, loss, *_accuracy(layer.probe), *scores, *sizes])
    return table


def _probe_confusion(results: ProbeResults, page: Page) -> Table:
    classes = page.data.classes
    return Table(
        "probe-confusion",
        [MODEL, Column("True class"), Column("Named as"), Column("Images", ",")],
        [
            [name, classes[true], classes[named], count]
            for name, row in results.models.items()
            for true, named, count in row.confusion
        ],
    )


def _accuracy(probe: Probe | None) -> list[Cell]:
    return [probe.accuracy, *probe.interval] if probe else [None] * 3
