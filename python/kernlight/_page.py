"""The page of a recording, for a notebook."""

import html
import os
import subprocess

from kernlight.__main__ import PROGRAM


class Page:
    def __init__(self, text: str) -> None:
        self._text = text

    def _repr_html_(self) -> str:
        """The frame keeps the page's scripts apart from the notebook's."""
        frame = 'iframe title="kernlight" sandbox="allow-scripts" style="width: 100%; height: 720px; border: 0"'
        return f'<{frame} srcdoc="{html.escape(self._text)}"></iframe>'


def view(*paths: str | os.PathLike[str]) -> Page:
    """What `kernlight view` writes, for a notebook to show inline. Without a path, it reads kernlight.klt."""
    done = subprocess.run([PROGRAM, "view", "-o", "-", "--", *paths], capture_output=True, check=False)
    if done.returncode != 0:
        said = done.stderr.decode(errors="replace").strip().removeprefix("kernlight: ")
        raise (ValueError if all(map(os.path.exists, paths or ["kernlight.klt"])) else FileNotFoundError)(said)
    return Page(done.stdout.decode())
