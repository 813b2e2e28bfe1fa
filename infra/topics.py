"""Creates a gate's topics, and checks that their settings keep the promises."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from aiokafka import errors
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.client import AIOKafkaClient
from aiokafka.protocol.admin import CreateTopicsRequest, DescribeConfigsRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.offset import OffsetRequest

from holdgate.connectors.kafka.connection import connection_options
from holdgate.infra.topic_settings import replication_for, topic_config, unsafe_settings
from holdgate.schemas.errors import SetupError, UnreachableError
from holdgate.schemas.settings import Settings
from holdgate.schemas.topics import Topic

_REQUEST_TIMEOUT_MS = 10_000
_JOB_TIMEOUT_S = 60
_POLL_S = 0.03
_LATEST_OFFSET = -1


@dataclass(frozen=True)
class _Layout:
    leaders: Mapping[int, int]
    """The broker that leads each partition, or -1."""
    replicas: int


async def create_topics(settings: Settings) -> None:
    """Create the topics that are missing, and return once every partition has a leader."""
    async with _connect(settings) as client:
        existing = await _layouts(client, settings)
        # All topics share one count, so those that exist outrank the setting.
        partitions = next((len(one.leaders) for one in existing.values()), settings.partitions)
        replicas, in_sync = replication_for(len(client.cluster.brokers()))
        missing = {
            settings.topic(topic): list(topic_config(topic, in_sync).items())
            for topic in Topic
            if settings.topic(topic) not in existing
        }
        if missing:
            topics = [(name, partitions, replicas, (), config) for name, config in missing.items()]
            reply = await _ask(client, CreateTopicsRequest(topics, _REQUEST_TIMEOUT_MS, False))
            for name, code, detail in reply.topic_errors:
                if code not in (errors.NoError.errno, errors.TopicAlreadyExistsError.errno):
                    raise _error(f"create {name}", code, detail)
        while not await _leaders_serve(client, settings):  # noqa: ASYNC110 - Kafka must be polled
            await asyncio.sleep(_POLL_S)


async def check_topics(settings: Settings) -> int:
    """The topics' partition count. Raises SetupError with everything that is wrong with them.

    It takes two requests, and the Describe and DescribeConfigs permissions on the topics.
    """
    async with _connect(settings) as client:
        layouts = await _layouts(client, settings)
        configs = await _configs(client, list(layouts))
    if problems := list(_problems(settings, layouts, configs)):
        raise SetupError("\n  ".join(["Kafka's topics are not fit for this gate:", *problems]))
    return len(layouts[settings.topic(Topic.LEDGER)].leaders)


def _problems(
    settings: Settings, layouts: Mapping[str, _Layout], configs: Mapping[str, Mapping[str, str]]
) -> Iterator[str]:
    by_count = defaultdict(list)
    for topic in Topic:
        name = settings.topic(topic)
        if name not in layouts:
            yield f"{name} does not exist. Run `holdgate topics` to create it."
            continue
        by_count[len(layouts[name].leaders)].append(name)
        for problem in unsafe_settings(topic, configs[name], layouts[name].replicas):
            yield f"{name}: {problem}"
    if len(by_count) > 1:
        counts = "; ".join(f"{count} in {', '.join(names)}" for count, names in by_count.items())
        yield (
            f"The partition counts differ ({counts}), which would part an action from its ledger. "
            "Kafka cannot remove a partition, so move the gate to a new HOLDGATE_PREFIX."
        )


@asynccontextmanager
async def _connect(settings: Settings) -> AsyncIterator[AIOKafkaClient]:
    # Not aiokafka's admin client: asking it about a missing topic lets a broker create one.
    options = connection_options(settings)
    client = AIOKafkaClient(request_timeout_ms=_REQUEST_TIMEOUT_MS, **options)
    kafka = f"Kafka at {options['bootstrap_servers']}"
    try:
        async with asyncio.timeout(_JOB_TIMEOUT_S):
            await client.bootstrap()
            yield client
    except TimeoutError as error:
        raise UnreachableError(f"{kafka} was not ready after {_JOB_TIMEOUT_S} s.") from error
    except errors.KafkaError as error:
        raise UnreachableError(
            f"Could not reach {kafka}. Check that it is running, and the protocol and "
            "credentials that are set for it."
        ) from error
    finally:
        await client.close()


async def _ask(client: AIOKafkaClient, request: Any) -> Any:
    """Ask the controller, then each other broker: one that has just died is still listed."""
    for broker in sorted(client.cluster.brokers(), key=lambda b: b != client.cluster.controller):
        with suppress(errors.KafkaError):
            return await client.send(broker.nodeId, request)
    raise errors.KafkaConnectionError("No broker answered")


async def _layouts(client: AIOKafkaClient, settings: Settings) -> dict[str, _Layout]:
    """Those of the gate's topics that exist, by name."""
    names = [settings.topic(topic) for topic in Topic]
    reply = await _ask(client, MetadataRequest(names, allow_auto_topic_creation=False))
    layouts = {}
    for topic in reply.to_object()["topics"]:
        name, code, partitions = topic["topic"], topic["error_code"], topic["partitions"]
        if code == errors.UnknownTopicOrPartitionError.errno:
            continue
        if code:
            raise _error(f"describe {name}", code, "It needs the Describe permission.")
        layouts[name] = _Layout(
            leaders={partition["partition"]: partition["leader"] for partition in partitions},
            replicas=max(len(partition["replicas"]) for partition in partitions),
        )
    return layouts


async def _configs(client: AIOKafkaClient, names: list[str]) -> dict[str, dict[str, str]]:
    request = DescribeConfigsRequest([(ConfigResourceType.TOPIC, name, None) for name in names])
    configs = {}
    for code, _, _, name, entries in (await _ask(client, request)).resources:
        if code:
            raise _error(
                f"show the settings of {name}", code, "It needs the DescribeConfigs permission."
            )
        configs[name] = {setting: value for setting, value, *_ in entries}
    return configs


async def _leaders_serve(client: AIOKafkaClient, settings: Settings) -> bool:
    """Metadata names a leader before that broker has opened the log, so ask each one itself."""
    layouts = await _layouts(client, settings)
    if len(layouts) < len(Topic):
        return False
    led: dict[int, dict[str, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    for name, layout in layouts.items():
        for partition, leader in layout.leaders.items():
            led[leader][name].append((partition, _LATEST_OFFSET))
    for leader, topics in led.items():
        try:
            reply = await client.send(leader, OffsetRequest(-1, 0, list(topics.items())))
        except errors.KafkaError:
            await client.force_metadata_update()
            return False
        if any(code for _, partitions in reply.topics for _, code, *_ in partitions):
            return False
    return True


def _error(attempt: str, code: int, detail: str | None) -> SetupError | UnreachableError:
    cause = errors.for_code(code)
    if cause.retriable:
        return UnreachableError(f"Kafka could not {attempt} just now ({cause.__name__}).")
    return SetupError(f"Kafka refused to {attempt} ({cause.__name__}). {detail or ''}".strip())
