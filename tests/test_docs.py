"""The README and the docs work as written: their examples, commands, links and quotations."""

import ast
import json
import re
import runpy
import shlex
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from botorch_pareto_shell.cli import app

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
NOTEBOOKS = sorted(ROOT.glob("tutorials/*.ipynb"))
#: A block of code: the words after its opening fence, and its lines.
BLOCK = re.compile(r"^```(.*?)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def named(path):
    return path.relative_to(ROOT).as_posix()


def text_of(page):
    """A page's Markdown. That of a notebook is in its cells of text."""
    text = page.read_text(encoding="utf-8")
    if page.suffix != ".ipynb":
        return text
    cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "markdown"]
    return "\n\n".join("".join(cell["source"]) for cell in cells)


def commands(code):
    """The arguments of each call of ``pareto-shell`` in a block."""
    lines = code.replace("\\\n", " ").splitlines()
    calls = [line for line in lines if line.startswith("pareto-shell ")]
    return [shlex.split(call, comments=True)[1:] for call in calls]


def commands_not_run(page):
    blocks = BLOCK.findall(text_of(page))
    return [words for fence, code in blocks if fence != "sh run" for words in commands(code)]


def links(page):
    """The file and the anchor of each link within the project."""
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", text_of(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in targets]


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(python|sh run)", text_of(page))], ids=named
)
def test_examples_run(page, tmp_path, monkeypatch):
    """In order: ``python`` and ``sh run`` blocks are run, and ``csv NAME`` ones are saved."""
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for fence, code in BLOCK.findall(text_of(page)):
        match fence.split():
            case ["python"]:
                exec(compile(code, page.name, "exec"), namespace)
            case ["csv", name]:
                Path(name).write_text(code, encoding="utf-8")
            case ["sh", "run"]:
                for words in commands(code):
                    result = CliRunner().invoke(app, words)
                    assert result.exit_code == 0, f"{shlex.join(words)}\n{result.output}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES + NOTEBOOKS if commands_not_run(page)], ids=named
)
def test_other_commands_are_understood(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, *words in commands_not_run(page):
        for word in words:
            if word.endswith((".csv", ".xlsx", ".parquet")):
                Path(word).touch()
        get_command(app).commands[name].make_context(name, words)


def test_the_command_line_reference_has_every_command_and_option():
    page = text_of(DOCS / "reference" / "command-line.md")
    known = get_command(app).commands
    options = [each.opts for command in known.values() for each in command.params]
    names = {name for spellings in options for name in spellings if name.startswith("-")}
    assert [name for name in {*known, *names} if not re.search(f"`{name}[` ]", page)] == []


@pytest.mark.parametrize("page", PAGES + NOTEBOOKS, ids=named)
def test_links_lead_to_files_and_headings(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_index_leads_to_every_page():
    index = DOCS / "README.md"
    listed = {index, ROOT / "README.md"} | {path for path, _ in links(index)}
    assert [named(page) for page in PAGES + NOTEBOOKS if page not in listed] == []


def test_quoted_messages_are_in_the_source():
    """A quotation has ``…`` where the message has a name or a number."""
    modules = (ROOT / "botorch_pareto_shell").rglob("*.py")
    nodes = (node for path in modules for node in ast.walk(ast.parse(path.read_bytes())))
    source = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    quoted = re.findall(r"^> (.*)", text_of(DOCS / "reference" / "messages.md"), re.MULTILINE)
    fragments = [fragment.strip() for message in quoted for fragment in message.split("…")]
    assert fragments
    assert [fragment for fragment in fragments if fragment not in source] == []


def test_the_api_reference_is_up_to_date():
    page = runpy.run_path(str(ROOT / "scripts" / "api_reference.py"))["page"]
    assert (DOCS / "reference" / "api.md").read_text() == page()
