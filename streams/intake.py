"""Turns a raw record into something authenticated. Session tokens go no further."""

import re
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from holdgate.connectors.keys import CONSOLE, EXECUTOR_PREFIX, Keys, owner_of
from holdgate.connectors.sessions import Session, SessionVerifier
from holdgate.rules import strict_json
from holdgate.rules.gate import Gate
from holdgate.schemas import jws
from holdgate.schemas.actions import MAX_IDENTIFIER_LENGTH, Action, Key, Proposal, position_of
from holdgate.schemas.base import JsonObject
from holdgate.schemas.canonical import fingerprint
from holdgate.schemas.enriched import Refused, Switched, Unauthenticated
from holdgate.schemas.envelope import Headers, header
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.states import Reason
from holdgate.schemas.topics import MAX_PROPOSAL_BYTES
from holdgate.schemas.updates import (
    MAX_UPDATE_BYTES,
    MAY_SEND,
    Command,
    FromEnforce,
    FromKeyHolder,
    FromRequester,
    Propose,
    Sender,
    SignedStop,
    SignedUpdate,
)

_TRACEPARENT = re.compile(rb"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_REQUESTER = Sender(kind="requester")


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    appended_ms: int
    value: bytes
    headers: Headers = ()

    @property
    def position(self) -> str:
        return position_of(self.partition, self.offset, self.appended_ms)


class Asked(NamedTuple):
    command: Command
    sealed: str | None
    bounces: int = 0
    position: str = ""
    """Of the proposal, if Enforce sent this."""


class ProposalReading:
    """Keeps what it has learned so far, so that a refusal at any point can say whose it is."""

    def __init__(self, record: Record, sessions: SessionVerifier) -> None:
        self._record = record
        self._sessions = sessions
        self._written: JsonObject = {}
        self._session: Session | None = None
        self._fingerprint = ""

    async def read(self) -> tuple[Command, Action]:
        record = self._record
        written = strict_json.parse(record.value, max_bytes=MAX_PROPOSAL_BYTES)
        self._written = written if isinstance(written, dict) else {}
        try:
            strict_json.check_values(written)
            proposal = strict_json.fit(Proposal, written)
        except RefusedError:
            with suppress(RefusedError):
                await self._sign_in()
            raise
        session = await self._sign_in()
        if record.value.count(self._signature.encode()) > 1:
            raise RefusedError(Reason.SESSION_IN_CONTENT, "the token belongs in `session` only")

        key = Key(tenant=session.tenant, principal=session.principal, id=proposal.id)
        action = Action(
            key=key,
            position=record.position,
            request=_vouched_request(proposal, session),
            tool=proposal.tool,
            arguments=proposal.arguments,
            retrieved=proposal.retrieved or (),
        )
        self._fingerprint = fingerprint(written | {"session": None})
        traceparent = _TRACEPARENT.fullmatch(header(record.headers, "traceparent") or b"")
        propose = Propose(
            fingerprint=self._fingerprint,
            conversation=session.conversation,
            traceparent=traceparent[0].decode() if traceparent else "",
        )
        command = Command(at_ms=record.appended_ms, key=key, sender=_REQUESTER, update=propose)
        return command, action

    @property
    def _token(self) -> str:
        return token if isinstance(token := self._written.get("session"), str) else ""

    @property
    def _signature(self) -> str:
        return self._token.rpartition(".")[2]

    async def _sign_in(self) -> Session:
        self._session = await self._sessions.verify(self._token, at_ms=self._record.appended_ms)
        return self._session

    def refused(self, error: RefusedError) -> Refused:
        def short_text(name: str) -> str | None:
            value = self._written.get(name)
            if not (isinstance(value, str) and 0 < len(value) <= MAX_IDENTIFIER_LENGTH):
                return None
            return None if self._session and self._signature in value else value

        session, id = self._session, short_text("id")
        user = (
            (session.tenant, session.principal) if session else self._sessions.claimed(self._token)
        )
        return Refused(
            at_ms=self._record.appended_ms,
            position=self._record.position,
            code=error.code,
            detail=error.detail,
            id=id,
            tool=short_text("tool") or "",
            tenant=session.tenant if session else None,
            principal=session.principal if session else None,
            conversation=session.conversation if session else "",
            key=Key(tenant=user[0], principal=user[1], id=id) if user and id else None,
            fingerprint=self._fingerprint,
        )


def _vouched_request(proposal: Proposal, session: Session) -> str | None:
    if session.request_sha256 is None:
        return None
    if sha256(proposal.request.encode()).hexdigest() != session.request_sha256:
        raise RefusedError(Reason.REQUEST_MISMATCH, "`request` does not match request_sha256")
    return proposal.request


class UpdateReader:
    def __init__(self, gate: Gate, keys: Keys, sessions: SessionVerifier, prefix: str) -> None:
        self._keys = keys
        self._sessions = sessions
        self._prefix = prefix
        executors = {tool.executor_name for tool in gate.config.tools.values()}
        self._find_key = keys.verifier(CONSOLE, *(EXECUTOR_PREFIX + name for name in executors))

    async def read(self, record: Record) -> Asked | Switched | Unauthenticated:
        """Raises RefusedError unless the sender may send what it did."""
        secret = self._keys.stage_secret()
        if secret.is_genuine(record.topic, record.partition, record.value, record.headers):
            again = FromEnforce.model_validate_json(record.value)
            return Asked(again.command, again.sealed, again.bounces, again.position)

        written = strict_json.parse(record.value, max_bytes=MAX_UPDATE_BYTES)
        if isinstance(written, dict) and "session" in written:
            return await self._from_requester(strict_json.fit(FromRequester, written), record)
        return self._from_key_holder(strict_json.fit(FromKeyHolder, written), record)

    async def _from_requester(
        self, message: FromRequester, record: Record
    ) -> Asked | Unauthenticated:
        try:
            session = await self._sessions.verify(message.session, at_ms=record.appended_ms)
        except RefusedError as error:
            return Unauthenticated(id=message.id, nonce=message.update.nonce, code=error.code)
        key = Key(tenant=session.tenant, principal=session.principal, id=message.id)
        command = Command(
            at_ms=record.appended_ms, key=key, sender=_REQUESTER, update=message.update
        )
        return _permitted(command, message.sealed)

    def _from_key_holder(self, message: FromKeyHolder, record: Record) -> Asked | Switched:
        token = jws.verify(message.signed, self._find_key)
        signer = owner_of(token.kid)
        payload = strict_json.parse(token.payload, max_bytes=MAX_UPDATE_BYTES)
        if not isinstance(payload, dict) or payload.get("aud") != self._prefix:
            raise RefusedError("wrong_audience", "the update is for another gate")
        if token.typ == jws.TokenType.STOP and signer == CONSOLE:
            return Switched(stop=strict_json.fit(SignedStop, payload).stop)
        if token.typ != jws.TokenType.UPDATE:
            raise RefusedError("wrong_token_type", f"expected {jws.TokenType.UPDATE}")

        signed = strict_json.fit(SignedUpdate, payload)
        if signer != CONSOLE:
            sender = Sender(kind="executor", name=signer.removeprefix(EXECUTOR_PREFIX))
        elif signed.reviewer:
            sender = Sender(kind="reviewer", name=signed.reviewer, roles=signed.roles)
        else:
            raise RefusedError("wrong_sender", "a review must name its reviewer")
        command = Command(
            at_ms=record.appended_ms, key=signed.key, sender=sender, update=signed.update
        )
        return _permitted(command, message.sealed)


def _permitted(command: Command, sealed: str | None) -> Asked:
    if command.update.kind not in MAY_SEND[command.sender.kind]:
        raise RefusedError("wrong_sender", "the sender may not send this kind of update")
    return Asked(command, sealed)
