"""The server behind the page: a recording in, and its translation out."""

import asyncio
import base64
import socket
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from s2ut.audio import files as audio
from s2ut.errors import UserError
from s2ut.inference.translator import Translator
from s2ut.text.languages import NAMES

LARGEST = 256 << 20
LONGEST_SECONDS = 1800
SOUND = "application/octet-stream"
"""Another site's page can't send this type without asking first, and so can't use the model."""


def _translated(translator: Translator, clip: Path, choices: dict[str, str]) -> dict[str, str]:
    with audio.opened(clip) as file:
        if file.frames > LONGEST_SECONDS * file.samplerate:
            raise UserError(f"it lasts over {LONGEST_SECONDS // 60} minutes. Use s2ut translate")
    [result] = translator.stream([audio.read(clip)], *translator.choose(**choices))
    result.save(spoken := clip.with_name("spoken.wav"))
    sound = base64.b64encode(spoken.read_bytes()).decode()
    return {
        "audio": sound,
        "text": result.text,
        "note": result.note,
        "transcript": result.transcript,
    }


def make_app(translator: Translator, title: str) -> Starlette:
    one_at_a_time = asyncio.Lock()

    async def page(_: Request) -> Response:
        return HTMLResponse(files("s2ut.serving").joinpath("page.html").read_text("utf-8"))

    async def about(_: Request) -> Response:
        directions: list[dict[str, Any]] = [
            {
                "label": " to ".join(NAMES.get(code, code) for code in pair),
                **{"source": pair.source, "to": pair.target},
                "voices": translator.voices[pair.target],
            }
            for pair in translator.pairs
        ]
        return JSONResponse({"title": title, "directions": directions})

    async def translate(request: Request) -> Response:
        if request.headers.get("content-type") != SOUND:
            return JSONResponse({"error": f"Send the recording's bytes as {SOUND}"}, 415)
        given = request.query_params
        choices = {name: given[name] for name in ("source", "to", "voice") if given.get(name)}
        with TemporaryDirectory() as folder:
            with (clip := Path(folder, "clip")).open("wb") as file:
                async for block in request.stream():
                    if file.tell() + len(block) > LARGEST:
                        return JSONResponse({"error": f"The limit is {LARGEST >> 20} MB"}, 413)
                    file.write(block)
            try:
                async with one_at_a_time:
                    return JSONResponse(
                        await run_in_threadpool(_translated, translator, clip, choices)
                    )
            except UserError as error:
                return JSONResponse({"error": str(error).replace(str(clip), "The recording")}, 400)

    routes = [
        Route("/", page),
        Route("/about", about),
        Route("/translate", translate, methods=["POST"]),
    ]
    only_here = Middleware(TrustedHostMiddleware, allowed_hosts=["localhost", "127.0.0.1"])
    return Starlette(
        routes=routes,
        middleware=[only_here],
        exception_handlers={ClientDisconnect: lambda *_: Response(status_code=400)},
    )


def serve(translator: Translator, title: str, listener: socket.socket) -> None:
    config = uvicorn.Config(make_app(translator, title), log_level="warning")
    uvicorn.Server(config).run([listener])
