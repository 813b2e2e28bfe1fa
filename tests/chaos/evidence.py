"""Gathers what the checker judges, with other clients than Holdgate's and none of its code."""

import base64
import hashlib
import json
import time
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from tests.chaos.checker import Approval, Decision, Evidence, Proposed, Row

_PARTITIONS = 2
_READ_S = 600
_SINK_PATIENCE_S = 30


def client_options(bootstrap):
    return {
        "bootstrap.servers": bootstrap,
        "enable.metrics.push": False,
        "log_level": 0,
        "reconnect.backoff.max.ms": 1000,
    }


def open_topic(bootstrap, topic, **options):
    reading = {
        "group.id": "checker",
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "isolation.level": "read_committed",
        "fetch.queue.backoff.ms": 10,
    }
    consumer = Consumer(client_options(bootstrap) | reading | options)
    name = f"actions.{topic}"
    consumer.assign([TopicPartition(name, n, OFFSET_BEGINNING) for n in range(_PARTITIONS)])
    return consumer


def gather(bootstrap, clickhouse_url, effects_file):
    """Call it once nothing more is being decided."""
    decisions = [_decision(message) for message in _read(bootstrap, "decisions")]
    _wait_for_sink(clickhouse_url, len({(d.position, d.change) for d in decisions}))
    answered_ms = {}
    for message in _read(bootstrap, "status"):
        answered_ms.setdefault(json.loads(message.value()).get("position"), message.timestamp()[1])
    shown = {}
    for message in _read(bootstrap, "held"):
        held = json.loads(message.value())
        shown[held.get("digest")] = _version(held)
    return Evidence(
        proposed=[_proposed(message) for message in _read(bootstrap, "proposed")],
        answered_ms=answered_ms,
        decisions=decisions,
        approvals=list(_approvals(_read(bootstrap, "updates"), shown)),
        stored_decisions=_rows(clickhouse_url, "position, change, id, state FROM decisions"),
        stored_actions=_rows(clickhouse_url, "position, 0, id, state FROM actions"),
        effects=[json.loads(line) for line in effects_file.read_bytes().splitlines()],
    )


def _read(bootstrap, topic):
    consumer = open_topic(bootstrap, topic, **{"enable.partition.eof": True})
    ended = set()
    give_up_at = time.monotonic() + _READ_S
    try:
        while len(ended) < _PARTITIONS:
            if time.monotonic() > give_up_at:
                raise TimeoutError(f"cannot read {topic} to its end")
            for message in consumer.consume(1000, 0.1):
                if not message.error():
                    yield message
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    ended.add(message.partition())
    finally:
        consumer.close()


def _proposed(message):
    at_ms = message.timestamp()[1]
    position = f"{message.partition()}-{message.offset()}-{at_ms}"
    content = hashlib.sha256(message.value()).digest()
    try:
        proposal = json.loads(message.value())
        call = (proposal["id"], _claims(proposal["session"])["sub"], proposal["tool"])
        return Proposed(position, at_ms, content, (*call, proposal["arguments"]))
    except (ValueError, TypeError):
        return Proposed(position, at_ms, content, None)


def _decision(message):
    found = json.loads(message.value())
    about = (found["position"], found["change"], found.get("id"), found["state"])
    return Decision(*about, tuple(found.get("reasons", ())), _version(found))


def _approvals(messages, shown):
    for message in messages:
        if signed := json.loads(message.value()).get("signed"):
            claims = _claims(signed)
            if claims["update"]["kind"] == "approve":
                version = shown[claims["update"]["digest"]]
                yield Approval(claims["key"]["id"], version, message.timestamp()[1])


def _version(event):
    return event["resources"][0]["version"] if event.get("resources") else None


def _claims(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


def _wait_for_sink(url, expected):
    """Until it has caught up or stands still. A replay of what is stored counts as movement."""
    last, moved_at = None, time.monotonic()
    while time.monotonic() < moved_at + _SINK_PATIENCE_S:
        [[stored]] = _select(url, "count() FROM decisions")
        if int(stored) >= expected:
            return
        inserted = _select(url, "value FROM system.events WHERE event = 'InsertedRows'")
        if inserted != last:
            last, moved_at = inserted, time.monotonic()
        time.sleep(1)


def _rows(url, query):
    return [Row(*row) for row in _select(url, query)]


def _select(url, query):
    options = {"database": "holdgate", "query": f"SELECT {query} FORMAT JSONCompactEachRow"}
    with build_opener(ProxyHandler({})).open(f"{url}/?{urlencode(options)}", timeout=300) as reply:
        return [json.loads(line) for line in reply]
