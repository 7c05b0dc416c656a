"""Writing a file so that no reader, and no full disk, ever leaves half of it."""

import os
from contextlib import suppress


def replace_file(path: str, data: bytes) -> None:
    """Raises OSError, and then leaves the file as it was."""
    scratch = f"{path}.{os.urandom(8).hex()}"
    try:
        with open(scratch, "xb") as file:
            file.write(data)
        os.replace(scratch, path)
    finally:
        with suppress(OSError):
            os.unlink(scratch)
