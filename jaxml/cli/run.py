"""jaxml run and jaxml sweep."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from jaxml.cli import process
from jaxml.cli.own_model import add_model_flag, own_model
from jaxml.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "what",
        metavar="WHAT",
        help="a config, a folder of configs, a data file, or digits, diabetes, breast_cancer, iris or wine",
    )
    add("--target", action="append", metavar="COLUMN", help="the column to predict; repeat it for several")
    add("--kind", help="the kind of model, such as svm, kmeans or pca (default: from the config or the target)")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change a config key; may be repeated")
    add("--out", type=Path, metavar="DIR", help="the run folder (default: a new one under runs/)")
    add("--overwrite", action="store_true", help="replace an earlier run in --out")
    add("--resume", action="store_true", help="continue an interrupted run in --out")
    add("--json", action="store_true", help="print result.json in place of the summary")
    add("--no-plots", action="store_true", help="write no figures and no report.html")
    add_model_flag(parser)
    add("--cluster", metavar="SPEC", help="be one of several processes: slurm, or HOST:PORT,PROCESSES,INDEX")


def configure_sweep(parser: argparse.ArgumentParser) -> None:
    configure(parser)
    parser.add_argument(
        "--rates", help="MIN:MAX:COUNT on a log scale, or a list such as 0.01,0.1,1 (default: the config's, or auto)"
    )


def execute(args: argparse.Namespace) -> int:
    rates = {"rates": _rates(args.rates)} if args.command == "sweep" else {}
    if args.cluster:
        process.join_cluster(args.cluster)
    if Path(args.what).is_dir() and (configs := sorted(Path(args.what).glob("*.toml"))):
        return _run_all(args, configs, rates)
    summary, folder = _run_one(args, args.what, args.out, rates)

    import jax

    from jaxml.experiment.summary import is_ok

    if jax.process_index() == 0:
        if args.json:
            print(json.dumps(summary, indent=1))
        else:
            from jaxml.report.terminal import print_summary

            print_summary(sys.stdout, summary, folder)
        if summary["interrupted"]:
            print(f"Interrupted. To go on, repeat the command with --resume --out {folder}", file=sys.stderr)
    return 130 if summary["interrupted"] else 0 if is_ok(summary) else 1


def _run_one(args: argparse.Namespace, what: Any, out: Path | None, extra: dict) -> tuple[dict[str, Any], Path | None]:
    from jaxml import api
    from jaxml.report.progress import ProgressBar
    from jaxml.training import Interrupted

    target = args.target[0] if args.target and len(args.target) == 1 else args.target
    options = {"out": out, "plots": not args.no_plots, "overwrite": args.overwrite, "resume": args.resume} | extra
    try:
        with ProgressBar() as bar:
            command = getattr(api, args.command)
            changes = [*args.set, f"model.kind={args.kind}"] if args.kind else args.set
            outcome = command(what, target, changes, model=own_model(args), monitor=bar, **options)
    except Interrupted as stop:
        outcome = stop.outcome
    except api.AlreadyFinishedError as finished:
        return finished.summary, out
    return outcome.summary, outcome.folder


def _run_all(args: argparse.Namespace, configs: list[Path], extra: dict) -> int:
    """Every config of a folder whose data is present, with published against obtained values."""
    from jaxml.data import MissingDataError
    from jaxml.experiment.folder import new_folder
    from jaxml.experiment.summary import is_ok
    from jaxml.report import tables, terminal, wording

    out = args.out or new_folder(Path("runs", Path(args.what).resolve().name))
    console, summaries, absent = terminal.console_for(sys.stderr if args.json else sys.stdout), {}, []
    for config in configs:
        try:
            summary = summaries[config.stem] = _run_one(args, config, out / config.stem, extra)[0]
        except MissingDataError as error:
            absent.append(error)
            console.print(terminal.plain(f"\n{config.stem}: skipped. {error}"), soft_wrap=True)
            continue
        except InputError as error:
            raise InputError(f"{config}: {error}") from None
        if summary["interrupted"]:
            raise KeyboardInterrupt
        title = f"{config.stem}: {wording.verdict(summary)}"
        if summary["expect"]:
            terminal.print_table(console, tables.expectations(summary["expect"])._replace(title=title))
        else:
            console.print(terminal.plain(f"\n{title}"), style="bold", soft_wrap=True)
    if not summaries:
        raise absent[0]
    agreements = [verdict["agrees"] for summary in summaries.values() for verdict in summary["expect"]]
    totals = (
        f"{len(summaries)} run, {len(absent)} skipped; {sum(agreements)} of {len(agreements)} expected values agree."
    )
    console.print(terminal.plain(f"\n{totals} Saved in {out}"), soft_wrap=True)
    if args.json:
        print(json.dumps(summaries, indent=1))
    return 0 if all(map(is_ok, summaries.values())) else 1


def _rates(text: str | None) -> Any:
    if text in (None, "auto"):
        return text
    try:
        if ":" not in str(text):
            return [float(rate) for rate in str(text).split(",")]
        least, most, count = str(text).split(":")
        return {"min": float(least), "max": float(most), "count": int(count)}
    except ValueError:
        raise InputError(
            f"--rates is MIN:MAX:COUNT, as in 1e-4:1:64, or a list such as 0.01,0.1,1; not {text!r}."
        ) from None
