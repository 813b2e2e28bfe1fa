"""The allowed events that callers were just told of.

A claim that finds its event here need not ask for it, which saves one trip through the pipeline in
four. Enforce still decides every claim.
"""

from holdgate.schemas.events import Allowed, Status

_MAX_SEALED_BYTES = 16 * 2**20


class Offers:
    def __init__(self) -> None:
        self._allowed: dict[tuple[str, str], Allowed] = {}
        self._sealed_bytes = 0

    def note(self, token: str, status: Status) -> None:
        self.take(token, status.id or "")
        # A read has no seal. Nobody decides its claim, so its state has to be asked for.
        if (allowed := status.allowed) and allowed.sealed:
            self._allowed[token, allowed.id] = allowed
            self._sealed_bytes += len(allowed.sealed)
            while self._sealed_bytes > _MAX_SEALED_BYTES:
                self.take(*next(iter(self._allowed)))

    def take(self, token: str, id: str) -> Allowed | None:
        if allowed := self._allowed.pop((token, id), None):
            self._sealed_bytes -= len(allowed.sealed)
        return allowed
