"""Runs a tool where it was called, while the talk with Holdgate goes on in the client's thread.

So a tool keeps its thread's connections and its task's context, and one guard serves every loop.
"""

import asyncio
from collections.abc import Callable, Collection, Coroutine, Iterator
from typing import Any, TypeVar

from holdgate.consumers.execution import Call, Outcome
from holdgate.guarding.errors import result_of
from holdgate.guarding.flow import Flow, Permit
from holdgate.guarding.session import Session
from holdgate.schemas.events import Status
from holdgate.schemas.jws import FindKey
from holdgate.schemas.updates import Report
from holdgate.sync_client import Client, Work

T = TypeVar("T")
Run = Callable[[Call], Any]
Step = Callable[[Flow], Coroutine[Any, Any, T]]
Opening = Step[Permit | Status]


class Action:
    """One guarded call. Its `opening` either proposes it or resumes it."""

    def __init__(
        self,
        client: Client,
        find_key: FindKey,
        session: Session,
        id: str,
        runnable: Collection[str],
    ) -> None:
        self._client = client
        self._find_key = find_key
        self._session = session
        self._id = id
        self._runnable = runnable

    def carry_out(self, opening: Opening, run: Run | None) -> Any:
        answer = self._client.run(self._work(opening))
        if isinstance(answer, Permit) and answer.left_ms < 0:
            answer = self._client.run(self._work(_giving_up(answer)))
        if isinstance(answer, Status):
            return self._handed_over(answer.tool, result_of(answer))
        assert run, "only a runnable tool is claimed"
        try:
            returned = _complete(run(answer.call))
        except BaseException as error:
            self._client.run(self._reporting(self._report_error(answer, error)))
            raise
        self._client.run(self._reporting(answer.permission.report(returned)))
        return self._handed_over(answer.call.tool, returned)

    async def acarry_out(self, opening: Opening, run: Run | None) -> Any:
        answer = await self._awaitable(self._work(opening))
        if isinstance(answer, Permit) and answer.left_ms < 0:
            answer = await self._awaitable(self._work(_giving_up(answer)))
        if isinstance(answer, Status):
            return self._handed_over(answer.tool, result_of(answer))
        assert run, "only a runnable tool is claimed"
        try:
            returned = _complete(await run(answer.call))
        except BaseException as error:
            await self._areport(self._report_error(answer, error))
            raise
        await self._areport(answer.permission.report(returned))
        return self._handed_over(answer.call.tool, returned)

    async def _areport(self, report: Report) -> None:
        """Goes on even if the caller is cancelled, since the tool has run."""
        await asyncio.shield(self._awaitable(self._reporting(report)))

    def _report_error(self, permit: Permit, error: BaseException) -> Report:
        # Frameworks show a tool's error to the model, and it may quote anybody's text.
        self._session.add_result(permit.call.tool, str(error))
        return permit.permission.report_error(error)

    def _handed_over(self, tool: str, returned: Any) -> Any:
        """The agent is about to read the result, so later proposals carry it as retrieved."""
        result = returned.result if isinstance(returned, Outcome) else returned
        self._session.add_result(tool, result)
        return result

    def _reporting(self, report: Report) -> Work[None]:
        return self._work(lambda flow: flow.report(report))

    def _work(self, step: Step[T]) -> Work[T]:
        return lambda client: step(
            Flow(client, self._find_key, self._session, self._id, self._runnable)
        )

    def _awaitable(self, work: Work[T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._client.start(work))


def _complete(returned: Any) -> Any:
    """Reporting an iterator would use it up, and until it is read its work is not done."""
    return list(returned) if isinstance(returned, Iterator) else returned


def _giving_up(permit: Permit) -> Step[Status]:
    """For a go-ahead that came too late to be used."""
    return lambda flow: flow.ask(permit.permission.report_not_run())
