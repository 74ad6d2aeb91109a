"""How a command ends when the user can mend what went wrong."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from s2ut import team
from s2ut.errors import UserError


@contextmanager
def without_traceback() -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError):  # a full disk, a folder that can't be written
            message = f"{f'{error.filename}: ' if error.filename else ''}{error.strerror or error}"
        if not team.leads():
            time.sleep(5)  # launchers end the whole team once one has failed: let the leader speak
        sys.exit(f"Error: {message}")
