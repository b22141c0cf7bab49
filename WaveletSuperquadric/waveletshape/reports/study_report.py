"""A study's report: one self-contained HTML page."""

from __future__ import annotations

import base64
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from string import Template
from urllib.parse import quote

import numpy as np

from ..core.defaults import DATA_DIRECTORY
from ..io.atomic import write_atomically
from ..statistics.covariates import CategoricalCovariate, NumericCovariate
from ..statistics.maps import SIGNIFICANCE_LEVEL
from ..statistics.study import Study
from .figure_formats import SavedFigure
from .study_text import CITATIONS, describe_methods, describe_question, format_unit

type Row = Sequence[object]


class _Markup(str):
    """Text that is already HTML."""


def write_study_report(
    study: Study, figures: Sequence[SavedFigure], path: Path, other_reports: Sequence[Path] = ()
) -> None:
    """Write the report of `study`, with its `figures`, to `path`.

    It links to the relative paths `other_reports`.
    """
    links = (
        _Markup(f'<a href="{quote(report.as_posix())}">{escape(report.parent.name)}</a>')
        for report in other_reports
    )
    sections = {
        "Cases": _render_case_flow(study),
        "Demographics": _render_demographics(study),
        "Volumes": _render_volumes(study) + _render_figures(figures, "plot"),
        "Shape": _render_maps(study) + _render_figures(figures, "map"),
        "Methods": _render_element("p", describe_methods(study)) + _render_list("ol", CITATIONS),
        "Other questions in this study": _render_list("ul", links),
    }
    body = "\n".join(f"<h2>{title}</h2>\n{html}" for title, html in sections.items() if html)
    page = Template((DATA_DIRECTORY / "study-report.html").read_text(encoding="utf-8"))
    with write_atomically(path) as temporary_path:
        text = page.substitute(title=escape(describe_question(study)), body=body)
        temporary_path.write_text(text, encoding="utf-8", errors="backslashreplace")


def _render_case_flow(study: Study) -> str:
    analysed_ids, ids_by_cause = set(study.ids), dict[str, set[str]]()
    for exclusion in study.exclusions:
        # What follows a colon or a first sentence is the detail of one case.
        cause = re.split(r"[:(]|\.( |$)| of that of ", exclusion.reason)[0].strip()
        ids_by_cause.setdefault(cause, set()).add(exclusion.id)
    excluded_ids = {exclusion.id for exclusion in study.exclusions}
    rows: list[Row] = [("Given", study.provenance.case_count, "")]
    rows += [
        (f"Left out: {cause}", len(ids - analysed_ids), len(ids & analysed_ids))
        for cause, ids in ids_by_cause.items()
    ]
    if other_count := study.provenance.case_count - len(analysed_ids | excluded_ids):
        rows.append(("Not among those compared", other_count, ""))
    rows.append(("Analysed", len(analysed_ids), ""))
    html = _render_table(("", "Cases", "For some structures or sides only"), rows)
    if study.exclusions:
        details = _render_table(("Left out", "Reason"), study.left_out.items(), "text")
        html += f"<details><summary>Each exclusion</summary>{details}</details>"
    return html + _render_element("pre", "\n".join(study.description))


def _render_demographics(study: Study) -> str:
    question, ids = study.question, study.ids
    options, covariates = question.options, question.covariates
    if not options.is_tested:
        return ""
    groups = {"All": ids}
    candidates = (covariates[name] for name in options.tested_columns)
    if options.patient:
        groups = {options.patient: [options.patient]}
        groups["Controls"] = [case_id for case_id in ids if case_id != options.patient]
    elif grouping := next((c for c in candidates if isinstance(c, CategoricalCovariate)), None):
        for level in grouping.count_levels(ids):
            groups[f"{grouping.name} {level}"] = [i for i in ids if grouping.values[i] == level]
    subject_counts = [len({question.subject_ids.get(i, i) for i in g}) for g in groups.values()]
    rows: list[Row] = [("Subjects", *subject_counts)]
    if subject_counts != (scan_counts := list(map(len, groups.values()))):
        rows.append(("Scans, which the rows below describe", *scan_counts))
    for name, covariate in covariates.items():
        if isinstance(covariate, NumericCovariate):
            cells = (_summarize_numbers([covariate.values[i] for i in g]) for g in groups.values())
            rows.append((f"{name}: mean (SD), range", *cells))
            continue
        counts = [Counter(covariate.count_levels(group)) for group in groups.values()]
        for level in covariate.count_levels(ids):
            cells = (
                f"{count[level]} ({count[level] / (count.total() or 1):.0%})" for count in counts
            )
            rows.append((f"{name}: {level}", *cells))
    return _render_table(("", *groups), rows)


def _summarize_numbers(values: Sequence[float]) -> str:
    if len(values) == 1:
        return _format_number(values[0])
    mean, sd, low, high = map(
        _format_number,
        np.array([np.mean(values), np.std(values, ddof=1), min(values), max(values)]),
    )
    return f"{mean} ({sd}), {low} to {high}"


def _render_volumes(study: Study) -> str:
    html = ""
    for name in dict.fromkeys(effect.name for effect in study.volumes):
        effects = [effect for effect in study.volumes if effect.name == name]
        unit, size_name = format_unit(effects[0].unit), effects[0].effect_size_name
        header = "", "n", f"Estimate, {unit}", "95% CI", "% of mean", size_name, "p", "Corrected p"
        rows = [
            (
                effect.location or "volume",
                effect.n,
                _format_number(effect.estimate),
                f"{_format_number(effect.ci_low)} to {_format_number(effect.ci_high)}",
                _format_number(effect.percent, 2),
                f"{effect.effect_size:.2f}",
                _format_p(effect.p),
                _format_p(effect.p_fwe, is_corrected=True),
            )
            for effect in effects
        ]
        html += _render_element("h3", name) + _render_table(header, rows)
    return html


def _render_maps(study: Study) -> str:
    html, tests = "", {"p_fwe": "Vertex-wise"}
    tests = {"p_tfce": "TFCE"} | tests if study.question.options.tfce else tests
    tests = tests if study.question.options.is_tested else {}
    pairs = [(analysis, item) for analysis in study.sides.values() for item in analysis.maps]
    for name, unit in {shape_map.name: shape_map.unit for _, shape_map in pairs}.items():
        header = ["", "Cases", f"Peak, {format_unit(unit)}"]
        header += [f"{test}: {column}" for test in tests.values() for column in ("area", "least p")]
        rows = []
        for analysis, shape_map in (pair for pair in pairs if pair[1].name == name):
            peak = _format_number(shape_map.effect[shape_map.peak])
            rows.append([analysis.name or "surface", len(analysis.population.ids), peak])
            for p in map(shape_map.arrays.__getitem__, tests):
                area = f"{shape_map.measure_area(p):.1%}"
                rows[-1] += [area, _format_p(p.min(), is_corrected=True)]
        html += _render_element("h3", name) + _render_table(header, rows)
    return html


def _render_figures(figures: Iterable[SavedFigure], kind: str) -> str:
    return "".join(
        f'<figure><img alt="{escape(figure.caption)}" src="data:image/png;base64,'
        f'{base64.b64encode(figure.path.read_bytes()).decode()}">'
        f"{_render_element('figcaption', figure.caption)}</figure>\n"
        for figure in figures
        if figure.kind == kind
    )


def _format_number(value: float, digit_count: int = 3) -> str:
    if abs(value) >= 10**digit_count:
        return f"{value:,.0f}"
    return f"{value:#.{digit_count}g}".rstrip(".")


def _format_p(p: float, *, is_corrected: bool = False) -> str:
    text = f"{p:.2g}"
    return _Markup(f"<b>{text}</b>") if is_corrected and p <= SIGNIFICANCE_LEVEL else text


def _render_element(tag: str, content: object) -> str:
    return f"<{tag}>{content if isinstance(content, _Markup) else escape(str(content))}</{tag}>"


def _render_list(tag: str, items: Iterable[str]) -> str:
    html = "".join(_render_element("li", item) for item in items)
    return html and f"<{tag}>{html}</{tag}>"


def _render_table(header: Row, rows: Iterable[Row], style: str = "numbers") -> str:
    lines = ["".join(_render_element("th", cell) for cell in header)]
    lines += ["".join(_render_element("td", cell) for cell in row) for row in rows]
    return f'<table class="{style}">' + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"
