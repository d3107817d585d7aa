"""Write the reference pages from the code: python docs/reference.py"""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import skyleaf
from skyleaf.cli import app

NOTE = "Written from the code by `python docs/reference.py`."
CLI_INTRO = """Every command but `view` and `retrain` writes a folder, `-o`, with its data, `summary.json`
and a self-contained `report.html`. A fault ends it with one line and exit code 1."""
API_INTRO = """Each command is one function, which prints nothing unless `progress=True`. Its result has a
`summary`, tables or GeoDataFrames, and `save(folder)`. Bad input raises `skyleaf.SkyleafError`.

```python
import skyleaf

survey = skyleaf.trees("ortho.tif", plots="plots.gpkg")
large = survey.trees.query("diameter_m > 8")
survey.save("out")
skyleaf.train_crowns("ortho.tif", skyleaf.Training(minutes=5), labels="crowns.gpkg").save("my-model")
```"""


def commands(command: Any, name: str) -> Iterator[str]:
    if children := getattr(command, "commands", None):
        for child in sorted(children):
            yield from commands(children[child], f"{name} {child}")
        return
    rows = "\n".join(map(option_row, command.params))
    table = f"| Option | Default | Meaning |\n|---|---|---|\n{rows}"
    yield f"## {name}\n\n{inspect.cleandoc(command.help)}\n\n{table}"


def option_row(option: Any) -> str:
    is_argument = option.param_type_name == "argument"
    name = option.name.upper() if is_argument else ", ".join(option.opts + option.secondary_opts)
    default = "required" if option.required else "" if option.default in (None, False) else option.default
    meaning = (option.help or "").replace("|", r"\|")
    return f"| `{name}` | {default} | {meaning} |"


def definition(name: str) -> str:
    """A function's signature, or a class's fields, as the source has them."""
    thing = getattr(skyleaf, name)
    node: Any = ast.parse(inspect.getsource(thing)).body[0]
    if inspect.isclass(thing):
        parts = [
            ast.unparse(field).replace(" = ", "=") for field in node.body if isinstance(field, ast.AnnAssign)
        ]
        text = f"{name}({', '.join(part for part in parts if not part.startswith('_'))})"
    else:
        text = f"{name}({ast.unparse(node.args)}) -> {ast.unparse(node.returns)}"
    code = textwrap.fill(text, 100, subsequent_indent="    ", break_on_hyphens=False)
    return f"## {name}\n\n```text\n{code}\n```\n\n{inspect.getdoc(thing)}"


def pages() -> dict[str, str]:
    names = sorted(set(skyleaf.__all__) - {"__version__", "SkyleafError"})
    cli = ["# Commands", NOTE, CLI_INTRO, *commands(typer.main.get_command(app), "skyleaf")]
    api = ["# Python API", NOTE, API_INTRO, *map(definition, names)]
    return {"cli.md": "\n\n".join(cli) + "\n", "api.md": "\n\n".join(api) + "\n"}


if __name__ == "__main__":
    for file_name, page in pages().items():
        Path(__file__).with_name(file_name).write_text(page, encoding="utf-8")
