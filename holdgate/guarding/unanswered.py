"""Lets a caller that cannot remember an action's id find it again by the call itself."""

import time
from contextlib import suppress
from pathlib import Path

from holdgate.schemas.errors import SetupError

_FORGET_AFTER_S = 32 * 24 * 3600
"""No gate holds an action for longer."""


class Unanswered:
    """The action id of each call that awaits its answer: a file each, to outlast a restart."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "mcp-unanswered-v1"
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(
                f"cannot keep held calls in {self._folder}: {error.strerror}. Set HOLDGATE_STATE"
            ) from error
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                if path.lstat().st_mtime < time.time() - _FORGET_AFTER_S:
                    path.unlink()

    def get(self, call: str) -> str | None:
        with suppress(FileNotFoundError):
            return str((self._folder / call).readlink())
        return None

    def add(self, call: str, id: str) -> str:
        """The id that stands, which is the first. A link is made whole or not at all."""
        with suppress(FileExistsError):
            (self._folder / call).symlink_to(id)
        return self.get(call) or id

    def forget(self, call: str, id: str) -> None:
        if self.get(call) == id:
            (self._folder / call).unlink(missing_ok=True)
