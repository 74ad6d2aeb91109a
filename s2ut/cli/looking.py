"""The commands for looking at what was trained."""

import socket
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer

from s2ut.errors import UserError


def compare(
    runs: Annotated[list[Path], typer.Argument(help="The first is the one to beat.")],
    style: Annotated[
        Literal["plain", "markdown", "latex"], typer.Option("--format", help="Of the tables.")
    ] = "plain",
    test: Annotated[str, typer.Option(help="test, dev, or a set from s2ut evaluate.")] = "test",
) -> None:
    """Set runs side by side: the settings that differ, the scores, and a significance test.

    \b
    Example:
      s2ut compare exp/baseline exp/best --format latex
    """
    from s2ut.scoring.compare import compare

    print(compare(runs, test, style))


def serve(
    model: Annotated[Path, typer.Argument(help="A model folder, a run, or a hub name.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 7860,
) -> None:
    """Open a page on this machine: record or drop a clip, and hear its translation.

    \b
    Example:
      s2ut serve exp/demo
    """
    if not all(map(find_spec, ("starlette", "uvicorn"))):
        raise UserError(
            'This needs an extra. In the project\'s folder, run: pip install ".[serve]"'
        )
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UserError(f"The port {port} is taken or not allowed. Use another --port.") from error
    from s2ut.inference.translator import Translator
    from s2ut.serving import app

    translator = Translator.load(model)
    print(
        f"Open http://localhost:{listener.getsockname()[1]} in a browser. Ctrl-C stops.", flush=True
    )
    app.serve(translator, str(model), listener)
