"""A run's report: one HTML page that needs no other file, and the same view for a notebook."""

from base64 import b64encode
from pathlib import Path

import tomli_w
from jinja2 import Environment, PackageLoader, StrictUndefined

from jaxml.experiment.findings import Findings
from jaxml.experiment.notices import FigureFailed
from jaxml.experiment.summary import Summary, is_ok
from jaxml.report import figures, tables, wording

ROWS_ON_A_PAGE, ROWS_IN_A_NOTEBOOK = 40, 16
MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png"}


def write_report(findings: Findings, summary: Summary, folder: Path) -> list[FigureFailed]:
    """Write the figures and report.html, and give a notice for each figure that could not be drawn."""
    wanted = summary["config"]["report"]["format"]
    embedded = wanted if wanted in MEDIA_TYPES else "png"
    pictures, failures = figures.draw(findings, {wanted, embedded})
    for picture in pictures:
        (folder / f"{picture.name}.{wanted}").write_bytes(picture.files[wanted])
    page = _render("page.html", findings, summary, pictures, failures, embedded, ROWS_ON_A_PAGE)
    (folder / "report.html").write_text(page, encoding="utf-8", errors="backslashreplace")
    return failures


def notebook_html(findings: Findings, summary: Summary) -> str:
    pictures, failures = figures.draw(findings, ["png"])
    return _render("report.html", findings, summary, pictures, failures, "png", ROWS_IN_A_NOTEBOOK)


def _render(
    template: str,
    findings: Findings,
    summary: Summary,
    pictures: list[figures.Picture],
    failures: list[FigureFailed],
    format: str,
    rows: int,
) -> str:
    took_steps = len(findings.result.history_steps) > 1
    stated = {name: {k: v for k, v in keys.items() if v != []} for name, keys in summary["config"].items()}
    loader = PackageLoader("jaxml.report")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.get_template(template).render(
        summary=summary,
        ok=is_ok(summary),
        verdict=wording.verdict(summary),
        findings=wording.findings(summary),
        warnings=list(dict.fromkeys([*summary["warnings"], *map(str, failures)])),
        setting=wording.setting(summary),
        tables=tables.tables(summary, rows),
        images=[
            (picture.title, f"data:{MEDIA_TYPES[format]};base64,{b64encode(picture.files[format]).decode()}")
            for picture in pictures
            if took_steps or picture.name != "history"
        ],
        config=tomli_w.dumps({name: keys for name, keys in stated.items() if name != "expect"}),
    )
