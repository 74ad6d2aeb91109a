"""Files inside an uncompressed archive, which fairseq's manifests name as `x.zip:offset:length`."""

import io
import re
from pathlib import Path
from typing import BinaryIO

SLICE = re.compile(r"(.+\.zip):(\d{1,15}):(\d{1,9})", re.S)


def container(path: Path) -> Path:
    """The file on disk: the archive, or else `path` itself."""
    match = SLICE.fullmatch(str(path))
    return Path(match[1]) if match else path


def open_slice(path: Path) -> BinaryIO:
    if not (match := SLICE.fullmatch(str(path))):
        return path.open("rb")
    with Path(match[1]).open("rb") as file:
        file.seek(int(match[2]))
        return io.BytesIO(file.read(int(match[3])))
