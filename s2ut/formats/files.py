"""Text and JSON files, fingerprints, and writes that happen whole or not at all."""

import gzip
import hashlib
import json
import re
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from s2ut.errors import UserError

LARGEST_TEXT = 1 << 30
LONGEST_LINE = 4 << 20  # bytes; the units of four hours of speech fit
LONGEST_NAME = 200  # bytes; file systems allow 255
LINE_END = re.compile(rb"[\r\n]")


def _blocks(path: Path, largest: int) -> Iterator[bytes]:
    """A file's contents, unpacked if its name ends in `.gz`, and refused past `largest` bytes."""
    too_large = UserError(f"{path}: it is larger than the limit of {largest >> 20} MB")
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if path.is_file():  # unlike a pipe, it can be measured before any of it is kept
                file.seek(largest)
                if file.read(1):
                    raise too_large
                file.seek(0)
            size = 0
            while block := file.read(1 << 20):
                if (size := size + len(block)) > largest:
                    raise too_large
                yield block
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def read_bytes(path: Path, largest: int) -> bytes:
    return b"".join(_blocks(path, largest))


def read_lines(path: Path, largest: int = LARGEST_TEXT) -> list[str]:
    """The lines of a UTF-8 file, with any line ending and with or without a BOM."""
    data, start = bytearray(), 0
    for block in _blocks(path, largest):
        ending = LINE_END.search(block)
        if len(data) - start + (ending.start() if ending else len(block)) > LONGEST_LINE:
            line = data.count(b"\n") + 1
            raise UserError(
                f"{path}:{line}: the line is longer than the limit of {LONGEST_LINE >> 20} MB"
            )
        if ending:
            start = len(data) + max(map(block.rfind, b"\r\n")) + 1
        data += block
    try:
        text = data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}:{line}: not UTF-8 text. Save the file as UTF-8.") from error
    return text.removesuffix("\n").split("\n") if text else []


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name, and move it to `path` once the block has succeeded."""
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def remove_temporaries(folder: Path) -> None:
    """Those that `replacing` left when it was killed. Nobody may be writing in the folder."""
    for path in folder.glob(".*.tmp"):
        path.unlink()


def write_text(path: Path, text: str) -> None:
    """Replace the file atomically. One that already says this is left untouched."""
    data = text.encode(errors="backslashreplace")  # as in a file's name that isn't UTF-8
    if not path.is_file() or path.read_bytes() != data:
        with replacing(path) as temporary:
            temporary.write_bytes(data)


def safe_names(texts: Iterable[str]) -> list[str]:
    """A file's name for each text: inside its folder, and unlike the others even ignoring case."""
    names, taken, last = [], set(), dict[str, int]()
    for text in texts:
        stem = re.sub(r'^\.|[\x00-\x1f/\\:*?"<>|]', "_", text)
        name = stem = stem.encode(errors="ignore")[:LONGEST_NAME].decode(errors="ignore")
        while name.casefold() in taken:
            last[stem] = last.get(stem, 1) + 1
            name = f"{stem}-{last[stem]}"
        taken.add(name.casefold())
        names.append(name)
    return names


def copy_file(source: Path, target: Path) -> None:
    with replacing(target) as temporary:
        shutil.copyfile(source, temporary)


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else vars(value)


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    """With no `indent` it is several times as fast."""
    write_text(path, json.dumps(value, default=_plain, ensure_ascii=False, indent=indent) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path, LARGEST_TEXT))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}:{error.lineno}: damaged JSON ({error.msg})") from error
    except (RecursionError, ValueError) as error:
        raise UserError(f"{path}: damaged JSON ({error})") from error


def read_yaml(path: Path) -> dict[str, Any]:
    import yaml

    try:
        fields = yaml.safe_load("\n".join(read_lines(path, 1 << 20))) or {}
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else 1
        reason = getattr(error, "problem", None) or error
        raise UserError(f"{path}:{line}: not YAML that can be read ({reason})") from error
    if not isinstance(fields, dict):
        raise UserError(f"{path}:1: expected settings in YAML, such as name: value")
    return fields


def digest(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def fingerprint(value: Any) -> str:
    """A short name for JSON-like values and dataclasses."""
    return digest(json.dumps(value, default=_plain, sort_keys=True).encode())


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
