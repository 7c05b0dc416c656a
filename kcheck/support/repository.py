"""Where a checkout starts."""

import os


def repository_top(folder: str) -> str | None:
    """The nearest folder with a `.git`, at or above an absolute one."""
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)
    return folder
