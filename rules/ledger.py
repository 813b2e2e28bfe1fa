"""One partition's ledger in memory, and the pages that it is logged in."""

import heapq
from collections import OrderedDict, deque
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from holdgate.rules.enforce import Row
from holdgate.schemas.base import Frozen

_PAGE_BYTES = 512 * 1024
_MAX_SWEPT_ROWS = 20_000
_LANDMARK_EVERY_MS = 1000
_MAX_PAGES = 200_000
"""A quiet gate writes a page for each event, and recovery pays more for a page than for a row."""

Writes = Mapping[str, Row | None]
_Logged = tuple[str, int | None, int | None]
"""A `Row` as a plain tuple, which is quicker to read back."""


class Head(Frozen):
    """Where a partition stands. Each page repeats it, so the last page has the truth."""

    input_offset: int = 0
    at_ms: int = 0
    chain_length: int = 0
    chain_hash: str = ""
    oldest_page: int = 1
    """Every page from this one on is needed."""
    key_ids: tuple[str, ...] = ()
    """The stage keys that its writer knew, any of which may sign what follows."""


class Page(Frozen):
    """One record of the ledger topic. A transaction writes one, or several if it is large."""

    format: Literal[1]
    number: int
    head: Head
    rows: dict[str, _Logged | None]


class _Written(NamedTuple):
    """A landmark in the log, where it can be cut."""

    page: int
    offset: int
    at_ms: int


class Ledger:
    """Rows stay as text until a turn reads one, which keeps a million of them affordable."""

    def __init__(self) -> None:
        self.head = Head()
        self.last_page = 0
        # In the order last written, so the oldest is always at the front.
        self._rows: OrderedDict[str, tuple[str, int | None, int | None, int]] = OrderedDict()
        self._timers: list[tuple[int, str]] = []
        self._log: deque[_Written] = deque()

    def __len__(self) -> int:
        return len(self._rows)

    def get(self, name: str) -> Row | None:
        stored = self._rows.get(name)
        return Row(stored[0], stored[1], stored[2]) if stored else None

    def paginate(self, writes: Writes, head: Head) -> list[Page]:
        chunks: list[dict[str, _Logged | None]] = [{}]
        size = 0
        for name, row in writes.items():
            if size > _PAGE_BYTES:
                chunks.append({})
                size = 0
            chunks[-1][name] = row[:] if row else None
            size += len(name) + (len(row.body) if row else 0)
        return [
            Page.model_construct(format=1, number=number, head=head, rows=rows)
            for number, rows in enumerate(chunks, start=self.last_page + 1)
        ]

    def fold(self, page: Page, offset: int) -> None:
        """Takes in a committed page, whether it was just written or is being read back."""
        rows, number = self._rows, page.number
        for name, row in page.rows.items():
            old = rows.pop(name, None)
            if row is not None:
                rows[name] = (*row, number)
                if row[2] is not None and not (old and old[2] == row[2]):
                    heapq.heappush(self._timers, (row[2], name))
        self.head, self.last_page = page.head, number
        if not self._log or page.head.at_ms >= self._log[-1].at_ms + _LANDMARK_EVERY_MS:
            self._log.append(_Written(number, offset, page.head.at_ms))
        if len(self._timers) > 2 * len(rows) + 1000:
            self._timers = sorted((r[2], name) for name, r in rows.items() if r[2] is not None)

    def take_due(self, now_ms: int) -> str | None:
        while self._timers and self._timers[0][0] <= now_ms:
            due_at_ms, name = heapq.heappop(self._timers)
            if (stored := self._rows.get(name)) and stored[2] == due_at_ms:
                return name
        return None

    def sweep(self, now_ms: int, *, older_than_ms: int) -> tuple[dict[str, Row], int]:
        """Forgets old rows that have lapsed.

        Returns the old rows that have not, and the oldest page still needed once they have been
        written again.
        """
        cutoff = next(
            (written.page for written in self._log if written.at_ms > now_ms - older_than_ms),
            self.last_page + 1,
        )
        cutoff = max(cutoff, self.last_page - _MAX_PAGES)
        lapsed: list[str] = []
        live: dict[str, Row] = {}
        size = 0
        for name, row, page in self._oldest_rows(before_page=cutoff):
            if len(lapsed) + len(live) >= _MAX_SWEPT_ROWS or size > 8 * _PAGE_BYTES:
                cutoff = page
                break
            if row.keep_until_ms is not None and row.keep_until_ms <= now_ms:
                lapsed.append(name)
            else:
                live[name] = row
                size += len(row.body)
        for name in lapsed:
            del self._rows[name]
        return live, max(cutoff, self.head.oldest_page)

    def _oldest_rows(self, *, before_page: int) -> Iterator[tuple[str, Row, int]]:
        for name, (body, keep_until_ms, due_at_ms, page) in self._rows.items():
            if page >= before_page:
                return
            yield name, Row(body, keep_until_ms, due_at_ms), page

    def take_spare_offset(self) -> int | None:
        """The offset before which the log can now be deleted, if that has moved."""
        offset = None
        while len(self._log) > 1 and self._log[1].page <= self.head.oldest_page:
            self._log.popleft()
            offset = self._log[0].offset
        return offset
