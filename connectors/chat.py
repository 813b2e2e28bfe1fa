"""One completion from an OpenAI-compatible endpoint."""

import asyncio
import re

import httpx
import orjson
from pydantic import Field, ValidationError

from holdgate.connectors.http import NoReplyError, NotSentError, Transport
from holdgate.schemas.base import Frozen, JsonObject
from holdgate.schemas.errors import SetupError, UnreachableError

_MAX_REPLY_BYTES = 4 * 2**20


class ChatError(UnreachableError):
    """Its message never quotes the reply, which may echo the request."""

    def __init__(self, cause: str, *, may_be_billed: bool) -> None:
        super().__init__(f"the chat endpoint gave no answer: {cause}")
        self.may_be_billed = may_be_billed


class Usage(Frozen):
    prompt_tokens: int = Field(ge=0, lt=2**31)
    completion_tokens: int = Field(ge=0, lt=2**31)


class _Message(Frozen):
    content: str | None = None


class _Choice(Frozen):
    message: _Message


class Completion(Frozen):
    choices: tuple[_Choice, ...] = Field(min_length=1)
    usage: Usage | None = None

    @property
    def text(self) -> str:
        return self.choices[0].message.content or ""


class Chat:
    def __init__(self, url: httpx.URL, api_key: str, transport: Transport) -> None:
        """`url` is the API's root, which usually ends in `/v1`."""
        self._url = str(url.copy_with(path=url.path.rstrip("/") + "/chat/completions"))
        self._transport = transport
        self._headers = {"content-type": "application/json"}
        if api_key := api_key.strip():
            if not re.fullmatch(r"[!-~]+", api_key):
                raise SetupError("an API key has a space or a character outside printable ASCII")
            self._headers["authorization"] = f"Bearer {api_key}"

    async def complete(self, body: JsonObject, *, within_s: float) -> Completion:
        """Raises ChatError. It tries once, since a second try may be billed as well."""
        try:
            async with asyncio.timeout(within_s):
                reply = await self._transport.send(
                    "POST", self._url, self._headers, orjson.dumps(body), max_bytes=_MAX_REPLY_BYTES
                )
        except TimeoutError:
            raise ChatError("it timed out", may_be_billed=True) from None
        except NoReplyError as error:
            raise ChatError(
                type(error).__name__, may_be_billed=not isinstance(error, NotSentError)
            ) from None
        if reply.status != 200:
            raise ChatError(f"status {reply.status}", may_be_billed=False)
        try:
            return Completion.model_validate_json(reply.body)
        except ValidationError:
            raise ChatError("not a chat completion", may_be_billed=True) from None


def chat_request(model: str, *, system: str, user: str, **options: object) -> JsonObject:
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    return {"model": model, "messages": messages, **options}
