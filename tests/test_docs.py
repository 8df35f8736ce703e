"""Run the examples of README.md and docs/*.md, each page from top to bottom in a folder that has configs/.

A block with `>>>` is a doctest, and any other ```python block is a script; a page's blocks share their names.
In a ```console block each `$ jaxml ...` must exit with 0, or as a comment `# exit 1` says, and must print what is shown
under it. There `...` stands for any text, and spacing and times in seconds may differ. Other blocks are not run.
"""

import doctest
import os
import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import pytest
from matplotlib import pyplot

from jaxml import cli
from jaxml.data import MissingDataError

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LOOSE = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Run a page's examples. Raises MissingDataError at the first one that lacks a course file."""
    for name in ("configs", "experiments"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    if folder := os.environ.get("JAXML_DATA"):
        monkeypatch.setenv("JAXML_DATA", str(Path(folder).expanduser().resolve()))
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")

    def run(text, name="page"):
        names = {"__name__": "__main__"}
        for block in re.finditer(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
            language, code, line = block[1], block[2], text.count("\n", 0, block.start(2))
            if code.startswith(">>>"):
                run_doctest(doctest.DocTestParser().get_doctest(code, names, name, name, line), names)
            elif language == "python":
                exec(compile("\n" * line + code, name, "exec"), names)
            elif language == "console":
                for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
                    run_command(command, shown, capsys)
            pyplot.close("all")

    return run


def run_doctest(test, names):
    try:
        doctest.DebugRunner(verbose=False, optionflags=LOOSE).run(test, clear_globs=False)
    except doctest.UnexpectedException as failure:
        raise failure.exc_info[1] from None
    except doctest.DocTestFailure as failure:
        example = failure.example
        place = f"{test.filename}:{test.lineno + example.lineno + 1}"
        raise AssertionError(f"{place}: {example.source}shows\n{example.want}but gives\n{failure.got}") from None
    names.update(test.globs)


def run_command(command, shown, capsys):
    program, *arguments = shlex.split(command, comments=True)
    assert program == "jaxml", f"only jaxml can be run; put `{command}` in a ```sh block"
    assert arguments[:2] != ["data", "fetch"], "tests download nothing; put `jaxml data fetch` in a ```sh block"
    capsys.readouterr()
    try:
        status = cli.main(arguments)
    except SystemExit as stop:  # --help and --version
        status = stop.code
    printed, expected = "".join(capsys.readouterr()), re.search(r"# exit (\d+)", command)
    if status == cli.BAD_INPUT and "run `jaxml data fetch`" in printed:
        raise MissingDataError(printed)
    assert status == (int(expected[1]) if expected else 0), f"$ {command}\n{printed}"
    want, got = (re.sub(r"\d+\.\d+ s\b", "some s", re.sub("─+", "─", text)) for text in (shown, printed))
    matches = doctest.OutputChecker().check_output(f"... {want} ...", f"^ {got} $", LOOSE)
    assert matches, f"$ {command}\nshows\n{shown}but prints\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_give_what_the_page_shows(page, follow):
    text = page.read_text(encoding="utf-8")
    try:
        follow(text, str(page))
    except MissingDataError as error:
        pytest.skip(f"the rest of the page needs course data: {error}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_images_lead_to_files_and_headings(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_each_equation_names_a_function_that_exists():
    links = re.findall(
        r"\[`([\w./]+)`\]\(\.\./(\S+)\.py\)", (ROOT / "docs" / "equations.md").read_text(encoding="utf-8")
    )
    assert len(links) > 10
    for name, file in links:
        module, (owner, function) = import_module(file.replace("/", ".")), name.split(".")
        found = getattr(module if file.endswith(f"/{owner}") else getattr(module, owner), function)
        assert found.__module__ == module.__name__, name


def test_the_readme_quotes_the_loop_as_it_is():
    quoted = re.search(r"```py\n(.*?)```", PAGES[0].read_text(encoding="utf-8"), re.DOTALL)[1].splitlines()
    source = [line.strip() for line in (ROOT / "jaxml/training/loop.py").read_text(encoding="utf-8").splitlines()]
    assert [line for line in quoted if line not in source and line != "..."] == []


@pytest.mark.parametrize(
    "block",
    [
        "```pycon\n>>> 1 + 1\n3\n```",
        "```python\nassert 1 + 1 == 3\n```",
        "```console\n$ jaxml --version\njaxml 99\n```",
        "```console\n$ jaxml run absent.csv\n```",
        "```console\n$ jaxml info  # exit 1\n```",
    ],
)
def test_a_wrong_example_is_caught(block, follow):
    with pytest.raises(AssertionError):
        follow(block)
