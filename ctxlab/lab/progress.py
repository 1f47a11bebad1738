"""A progress bar that leaves nothing behind. tqdm's own notebook bar is a widget, which breaks once it is saved."""

import io
import sys
from typing import Any

from tqdm import tqdm


class _NotebookBar(tqdm):  # type: ignore[type-arg]
    """Shows itself as an ordinary output, and empties that output at the end."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self._output: Any = None
        options |= {"file": io.StringIO(), "ncols": 90, "ascii": False}
        super().__init__(*args, **options)

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        from IPython.display import DisplayHandle

        bar = str(self) if msg is None else msg
        content = {"text/plain": bar} if bar else {}
        if self._output:
            self._output.update(content, raw=True)
        else:
            self._output = DisplayHandle()
            self._output.display(content, raw=True)


def progress_bar(*args: Any, disable: bool | None = False, **options: Any) -> Any:
    """A tqdm that vanishes when it is done. As there, `disable=None` hides it where nobody is watching."""
    in_notebook = "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
    options |= {"leave": False, "disable": bool(disable) if in_notebook else disable}
    return (_NotebookBar if in_notebook else tqdm)(*args, **options)
