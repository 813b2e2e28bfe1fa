"""A gate's config file, `gate.yaml`."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from holdgate.schemas.base import DAY_MS, HOUR_MS, MINUTE_MS, DurationMs, JsonObject, Name, Strict
from holdgate.schemas.questions import Question

CALLER = "caller"
"""The executor of a tool that names none: whoever holds the requester's session."""

CONCURRENCY = 256
"""How many calls of one tool an executor has between claim and report, unless told otherwise."""

Selector = Annotated[str, Field(pattern=r"^[^.]+(\.[^.]+)*$")]
"""An argument, or a dotted path into one. Lists on the way are entered."""

AttributeType = Annotated[str, Field(pattern=r"^(string|strings|integer|decimal|boolean)\??$")]
"""A trailing `?` means that a record may lack the attribute."""

PythonFunction = Annotated[str, Field(pattern=r"^[\w./-]+:\w+$")]
"""`file.py:function` in the gate's folder, or `package.module:function`."""


class Sessions(Strict):
    audience: str = "holdgate"
    issuer: str | None = None
    algorithms: tuple[Literal["EdDSA", "ES256", "ES384", "RS256", "RS384", "PS256"], ...] = (
        "EdDSA",
        "ES256",
        "RS256",
    )
    jwks_url: str | None = None
    """An identity provider's keys, accepted beside `public/session.json` in the keys folder."""
    tenant_claim: str = "tenant"
    longest_ms: DurationMs = Field(12 * HOUR_MS, alias="longest")
    """A token that lives longer is rejected."""


class Model(Strict):
    name: str = "jev-1.14.0"
    """Pinned, because thresholds do not carry from one version to the next."""
    deadline_ms: DurationMs = Field(1500, alias="deadline")
    """Counted from when the broker appended the proposal."""


class Source(Strict):
    """A system of record. `${VARIABLE}` is expanded in `http`, `headers` and `file`."""

    http: str | None = None
    """A URL with `{id}`, and perhaps `{tenant}` and `{principal}`. 404 means "does not exist"."""
    headers: dict[str, str] = Field(default_factory=dict)
    file: str | None = None
    """A JSON or YAML file of records by id. The path may hold `{tenant}`."""
    python: PythonFunction | None = None
    """Called with `id`, `tenant` and `principal`. Returns the record, or None."""
    shared: bool = False
    """Confirms that every tenant is meant to see the same records."""
    attributes: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], AttributeType] = Field(
        default_factory=dict
    )
    """What is kept of a record. `groups` also makes it a member of each `Group` it lists."""
    version: str | tuple[str, ...] | None = None
    """The field that holds the version, or the fields whose hash is one. Unset: the attributes."""
    vouches_for: tuple[str, ...] = ()
    """Attributes whose whole values count as being on record."""
    known_as: tuple[str, ...] = ()
    """Attributes, such as a title, by which a request can name the record."""
    sensitive: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if [self.http, self.file, self.python].count(None) != 2:
            raise ValueError("give exactly one of http, file and python")
        return self


class ModelSees(Strict):
    """All that leaves for Jev (promise 8)."""

    request: bool = True
    arguments: tuple[str, ...] = ()
    facts: dict[Name, tuple[str, ...]] = Field(default_factory=dict)
    """Attributes of the resources, by source."""
    retrieved: tuple[str, ...] = ()
    """Patterns, such as `document:*`, for the sources whose retrieved text may go."""


class Run(Strict):
    """How the `execute` stage runs a tool."""

    python: PythonFunction | None = None
    http: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    lookup: PythonFunction | None = None
    """Finds out whether a call with an unknown outcome took effect."""
    concurrency: int = Field(CONCURRENCY, ge=1)
    """The most calls that one worker has under way."""

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if (self.python is None) == (self.http is None):
            raise ValueError("give exactly one of python and http")
        return self


Normalizer = Literal["email", "url", "path", "lowercase", "uppercase", "trim"]


class Tool(Strict):
    description: str = ""
    summary: str = ""
    """One line for reviewers, with arguments in braces: `Refund {amount} on {order}`."""
    consequential: bool = True
    """False only for a read that contacts no address of the agent's choosing."""
    arguments: JsonObject = Field(default_factory=lambda: {"type": "object"})
    """A JSON Schema. Arguments that it does not list are refused, and its defaults filled in."""
    normalize: dict[Selector, Normalizer] = Field(default_factory=dict)
    resources: dict[Selector, Name] = Field(default_factory=dict)
    """Arguments that name records, and the source of each. A missing record denies."""
    destinations: dict[Selector, Name | None] = Field(default_factory=dict)
    """Arguments that say where something goes, and the source, if any, that lists known ones."""
    traced: tuple[Selector, ...] = ()
    """Further arguments whose provenance policy needs."""
    links: Name | None = None
    """The source that lists known links and addresses, for those found in free text."""
    sensitive: tuple[Selector, ...] = ()
    """Kept from the model, the logs and ClickHouse. Reviewers and the executor see them."""
    questions: tuple[Name, ...] = ()
    model_sees: ModelSees = ModelSees()
    duplicate_window_ms: DurationMs = Field(HOUR_MS, alias="duplicate_window")
    """How long the same call is held as a possible duplicate after it ran. 0 turns that off."""
    executor: Name | None = None
    """Who may run it. Unset: `default` if `run` is given, else the caller."""
    run: Run | None = None
    timeout_ms: DurationMs = Field(MINUTE_MS, alias="timeout")
    """How long it may run. Silence for 15 s beyond that is an unknown outcome."""

    @property
    def executor_name(self) -> str:
        return self.executor or ("default" if self.run else CALLER)


class Role(Strict):
    quorum: int = Field(1, ge=1)
    fallback: Name | None = None
    """The role that takes over overdue work."""


class Reviews(Strict):
    role: Name = "reviewer"
    """Lifts any hold that names no role of its own."""
    operators: Name = "operator"
    """Owns what is unavailable or has an unknown outcome."""
    security: Name = "security"
    """Sees a held action before other roles do, and hears of repeated refusals."""
    roles: dict[Name, Role] = Field(default_factory=dict)
    overdue_after_ms: DurationMs = Field(DAY_MS, alias="overdue_after")
    expires_after_ms: DurationMs = Field(3 * DAY_MS, alias="expires_after", le=30 * DAY_MS)


class Budget(Strict):
    """A limit per principal over a sliding window."""

    tools: tuple[Name, ...] = Field(min_length=1)
    sum: Selector | None = None
    """The argument to add up. Unset: calls are counted."""
    limit: Decimal = Field(ge=0)
    window_ms: DurationMs = Field(alias="window")
    then: Literal["hold", "deny"] = "hold"
    review: Name | None = None
    says: str = "This would go over a budget."


class Refusals(Strict):
    """When refusals in one conversation become the security role's business."""

    after: int = Field(3, ge=1)
    window_ms: DurationMs = Field(HOUR_MS, alias="window")
    then: Literal["notify", "hold"] = "notify"


class Timing(Strict):
    facts_ms: DurationMs = Field(1000, alias="facts")
    """How long the sources may take."""
    fresh_ms: DurationMs = Field(10_000, alias="fresh")
    """Facts older than this are read again before they decide anything."""
    grant_ms: DurationMs = Field(5 * MINUTE_MS, alias="grant")
    """How long a grant waits to be claimed."""
    resume_ms: DurationMs = Field(DAY_MS, alias="resume")
    """The same, once a person has approved what the caller runs, since the caller may be away."""
    retry_for_ms: DurationMs = Field(HOUR_MS, alias="retry_for", le=30 * DAY_MS)
    """How long an unavailable action is retried before it expires."""
    horizon_ms: DurationMs = Field(HOUR_MS, alias="horizon")
    """A proposal or an update older than this is refused."""


class Webhook(Strict):
    """Where reviewers are told. `${VARIABLE}` is expanded in `url` and `secret`."""

    url: str
    secret: str
    roles: tuple[Name, ...] = ()
    """Only what these roles own. Unset: everything."""
    tenant: str | None = None
    """Needed when the gate has several tenants."""
    digest_ms: DurationMs = Field(0, alias="digest")
    """Gather announcements for this long and send them as one."""


class Judge(Strict):
    """A slower model that answers the same questions afterwards and changes no decision."""

    api: Literal["openai", "system_one"] = "openai"
    url: str
    api_key: str = ""
    """`${VARIABLE}` is expanded here and in `url`."""
    model: str
    sample: float = Field(0.05, ge=0, le=1)
    """The share of verdicts it sees, beside all that were inconclusive."""
    usd_per_million_input_tokens: float = Field(ge=0)
    usd_per_million_output_tokens: float = Field(0, ge=0)
    usd_per_day: float = Field(5, ge=0)


class GateConfig(Strict):
    name: Name
    tenants: Annotated[tuple[str, ...], Field(min_length=1)] | Literal["any"]
    principal: Name
    """The source that knows the people on whose behalf agents act."""
    sources: dict[Name, Source]
    tools: dict[Name, Tool]
    questions: dict[Name, Question] = Field(default_factory=dict)
    """Beside the default questions, which one of the same name replaces."""
    model: Model = Model()
    sessions: Sessions = Sessions()
    review: Reviews = Reviews()
    budgets: dict[Name, Budget] = Field(default_factory=dict)
    refusals: Refusals = Refusals()
    timing: Timing = Timing()
    webhooks: tuple[Webhook, ...] = ()
    judge: Judge | None = None
    label_sample: float = Field(0.01, ge=0, le=1)
    """The share of allowed and refused verdicts that reviewers label afterwards."""
    local_services: PythonFunction | None = None
    """What else a local stack starts: an async context manager that is given the state folder and
    yields environment variables for the stages."""

    @property
    def memory_ms(self) -> int:
        """How long a settled action is remembered: until no token that proposed it is usable."""
        return self.timing.horizon_ms + self.sessions.longest_ms
