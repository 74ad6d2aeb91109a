"""What libsndfile leaves out of SPHERE: the header's length, and compression with shorten."""

import re
import shutil
import subprocess
from pathlib import Path

from s2ut.errors import UserError


def is_shortened(header: bytes) -> bool:
    return header.startswith(b"NIST_1A") and b"shorten" in header[:1024]


def stated_frames(header: bytes) -> int:
    match = re.search(rb"\nsample_count -i (\d{1,15})", header)
    return int(match[1]) if match else 0


def unpack(path: Path, target: Path, seconds: int) -> None:
    """Write at most so many seconds of its samples to a WAV file."""
    if not shutil.which("ffmpeg"):
        raise UserError("it is compressed with shorten, which needs ffmpeg. Install that.")
    command = ["ffmpeg", "-nostdin", "-v", "error", "-f", "nistsphere", "-i", f"file:{path}"]
    done = subprocess.run([*command, "-t", str(seconds), f"file:{target}"], capture_output=True)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().split("\n")[-1]
        raise UserError(f"ffmpeg can't unpack it ({reason})")
