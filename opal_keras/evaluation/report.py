"""One HTML page that needs no other file: the tables, and unpicked samples beside real objects."""

import base64
from collections.abc import Iterable, Sequence
from importlib import resources
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from opal_keras.evaluation.autoencoders import autoencoder_table
from opal_keras.evaluation.findings import Findings
from opal_keras.evaluation.objects import Objects
from opal_keras.evaluation.results import HEADINGS, measures_in
from opal_keras.layout import Layout
from opal_keras.palette import hex_colour
from opal_keras.rendering import preview
from opal_keras.rendering.rasters import png

SHOWN = 10
_PICTURE = 160
_MEANINGS = {
    "detection": "How well a tree ensemble tells samples from real maps (cross-validated AUC). 0.5 is ideal.",
    "density": "How thickly samples fall among real objects. 1 is ideal; far more means only typical ones.",
    "coverage": "The share of real objects with a sample among their five nearest neighbours. About 0.97 is ideal.",
    "one_piece": "The share of objects whose largest connected piece holds 99% of their pixels.",
    "novelty": "Distance to the nearest training object, over the same for unseen real ones. Copies score 0.",
    "part_fidelity": "The share of objects that show the requested parts and no others.",
    "recognized": "How often a classifier of real outlines names the right category.",
    "maximum_iou": "The IoU of same-named boxes, with samples matched one to one to real objects. Higher is better.",
    "layout_mmd": "The squared MMD between sets of boxes, on optimal-transport distance. 0 is ideal.",
}


def to_html(evaluation: Findings) -> str:
    """The report. It is built as a tree, so that names from the data can only ever be text."""
    page = Element("html", lang="en")
    head, body = _add(page, "head"), _add(page, "body")
    _add(head, "meta", charset="utf-8")
    _add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", f"Evaluation of {evaluation.subject}")
    _add(head, "style", resources.files(__package__).joinpath("report.css").read_text())
    _add(body, "h1", f"Evaluation of {evaluation.subject}")
    _add(body, "p", evaluation.description, "lead")
    for note in evaluation.notes:
        _add(body, "p", note, "note")
    _measures(body, evaluation)
    if evaluation.autoencoders:
        _add(body, "h2", "The autoencoders, on real objects that they were not trained on")
        headings, *rows = autoencoder_table(evaluation.autoencoders)
        _table(body, headings, rows)
    for name in evaluation.samples:
        _category(_add(body, "section"), name, evaluation)
    return "<!doctype html>\n" + ElementTree.tostring(page, "unicode", method="html")


def _add(parent: Element, tag: str, text: str | None = None, style: str = "", **attributes: str) -> Element:
    child = ElementTree.SubElement(parent, tag, attributes | ({"class": style} if style else {}))
    child.text = text
    return child


def _table(parent: Element, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Element:
    table = _add(_add(parent, "div", style="scroll"), "table")
    top = _add(_add(table, "thead"), "tr")
    for heading in headings:
        _add(top, "th", heading)
    _group(table, rows)
    return table


def _group(table: Element, rows: Iterable[Sequence[str]]) -> None:
    group = _add(table, "tbody")
    for cells in rows:
        line = _add(group, "tr")
        for cell in cells:
            value, _, interval = cell.partition(" [") if cell[:1] in "-0123456789" else (cell, "", "")
            data = _add(line, "td", value)
            if interval:
                _add(data, "small", f" [{interval}")


def _measures(body: Element, evaluation: Findings) -> None:
    _add(body, "h2", "Measures, with 95% intervals")
    scored = {name: row for name, row in evaluation.comparison.rows.items() if row.measures}
    measures = [name for name in measures_in(scored.values()) if name in _MEANINGS]
    if scored:
        table = _table(body, ["", "", "n", *(HEADINGS[name] for name in measures)], [])
        table.set("class", "measures")
        for name in scored:
            lines = enumerate(evaluation.rows(name).items())
            _group(table, ([name * (i == 0), who, str(row.count), *map(row.cell, measures)] for i, (who, row) in lines))
    if evaluation.comparison.too_few:
        _add(body, "p", evaluation.comparison.too_few, "note")
    terms = _add(body, "dl")
    for name in measures:
        _add(terms, "dt", HEADINGS[name])
        _add(terms, "dd", _MEANINGS[name])
    for name, row in scored.items():
        if row.tells:
            details = _add(body, "details")
            _add(details, "summary", f"What the detector looks at: {name}")
            cells = ([tell.feature, f"{tell.importance:.3f}", f"{tell.higher:.0%}"] for tell in row.tells[:10])
            _table(details, ["feature", "importance", "higher in samples"], cells)


def _category(section: Element, name: str, evaluation: Findings) -> None:
    real, training = evaluation.reference.real[name], evaluation.reference.training.get(name)
    samples = Objects(evaluation.samples[name][:SHOWN], real.labels)
    # One list of labels gives a part one colour in every strip, whatever value its source gave it.
    strips = {"Samples: the first ones, unpicked": (samples.layouts, [""] * len(samples))}
    if training and training.has_masks and samples.has_masks:
        positions, lengths = samples.nearest(training)
        nearest = [training.layouts[int(position)] for position in positions]
        strips["The nearest training object to each, and its distance"] = nearest, [f"{d:.2f}" for d in lengths]
    strips["Real objects, drawn at random"] = real[:SHOWN].layouts, [""] * SHOWN
    labels = tuple(dict.fromkeys(label for layouts, _ in strips.values() for label in layouts[0].labels))

    _add(section, "h2", name)
    legend = _add(section, "p", style="legend")
    for value, label in enumerate(labels, 1):
        entry = _add(legend, "span")
        _add(entry, "i").set("style", f"background: {hex_colour(value)}")
        entry[0].tail = label
    for title, (layouts, captions) in strips.items():
        _add(section, "h3", title)
        strip = _add(section, "div", style="strip")
        for layout, caption in zip(layouts, captions, strict=False):
            picture = png(preview(Layout(layout.category, layout.parts, labels), _PICTURE))
            figure = _add(strip, "figure")
            _add(figure, "img", src=f"data:image/png;base64,{base64.b64encode(picture).decode()}", alt=name)
            _add(figure, "figcaption", caption)
    if areas := evaluation.comparison.part_areas.get(name):
        details = _add(section, "details")
        _add(details, "summary", "How often each part shows, and its share of the pixels: median [5%, 95%]")
        headings = ["part", "in samples", "in real objects", "area in samples", "area in real objects"]
        _table(details, headings, (_area_cells(part, sides) for part, sides in areas.items()))


def _area_cells(part: str, sides: dict[str, dict[str, float]]) -> list[str]:
    both = [sides.get(side) for side in ("generated", "real")]
    areas = ("{median:.1%} [{low:.1%}, {high:.1%}]".format(**side) if side else "-" for side in both)
    return [part, *(f"{side['shown'] if side else 0:.0%}" for side in both), *areas]
