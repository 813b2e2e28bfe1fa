import pytest

from holdgate.rules import provenance
from holdgate.rules.cedar_inputs import ContextBuilder
from holdgate.rules.shapes import shape_of
from holdgate.schemas.actions import Action, Key, Retrieved
from holdgate.schemas.errors import RefusedError
from holdgate.schemas.evidence import Evidence, Fact
from holdgate.schemas.gate import Source, Tool

TOOL = Tool(
    normalize={"to": "email", "url": "url"},
    destinations={"to": "contact", "url": None},
    resources={"file": "file"},
    traced=("amount", "day"),
)
SOURCES = {
    "user": Source(file="-", vouches_for=("friends",)),
    "contact": Source(file="-"),
    "file": Source(file="-", known_as=("title",)),
}
ANN = "ann@acme.example"


def trace(arguments, request=None, retrieved=(), facts=()):
    action = Action(
        key=Key(tenant="acme", principal="alice", id="a"),
        position="0-0-0",
        request=request,
        tool="send",
        arguments=arguments,
        retrieved=[Retrieved(source=source, text=text) for source, text in retrieved],
    )
    known = {(fact.source, fact.id): fact for fact in facts}
    return provenance.trace(action, provenance.named_values(TOOL, arguments), known, SOURCES)


def places(arguments, *args, **options):
    [found] = trace(arguments, *args, **options)
    return set(found.found_in)


def told_to_policy(name, arguments, request=None, retrieved=()):
    traced = trace(arguments, request, retrieved)
    evidence = Evidence(request=request, arguments=arguments, facts=(), provenance=traced)
    builder = ContextBuilder(TOOL, shape_of(TOOL.arguments), [("context", "provenance")])
    return builder.context("acme", evidence)["provenance"][name]


def fact(source, id, status="found", **attributes):
    return Fact(source=source, id=id, status=status, attributes=attributes)


def test_a_value_is_found_in_each_place_that_has_it():
    found = places({"to": ANN}, f"Mail {ANN}.", [("mail:1", ANN)], [fact("contact", ANN)])
    assert found == {"request", "record", "retrieved"}
    assert places({"to": ANN}, facts=[fact("contact", ANN, "missing")]) == set()


@pytest.mark.parametrize(
    "text",
    [f"<{ANN.upper()}>", f"bob@acme.example,{ANN}", f"Mail {ANN}.Then stop.", f"'{ANN}'?"],
)
def test_the_request_names_an_address_however_it_is_punctuated(text):
    assert places({"to": ANN}, text) == {"request"}


@pytest.mark.parametrize(
    "text", [f"jo{ANN}", f"mary.{ANN}", f"{ANN}.other.example", f"{ANN}-mail.example", f"{ANN}s"]
)
def test_part_of_a_longer_address_is_not_that_address(text):
    assert places({"to": ANN}, text) == set()


def test_a_look_alike_letter_does_not_match():
    assert places({"to": "kim@acme.example"}, "\N{KELVIN SIGN}im@acme.example") == set()


@pytest.mark.parametrize(
    ("text", "is_named"),
    [("Pay $50.", True), ("50.00 EUR", True), ("150", False), ("50.5", False), ("50,000", False)],
)
def test_an_amount_counts_only_whole(text, is_named):
    assert bool(places({"amount": 50}, text)) is is_named


@pytest.mark.parametrize("text", ["project-secrets", "project/secrets", "old/project"])
def test_a_sibling_path_does_not_name_a_resource(text):
    assert places({"file": "project"}, text) == set()


def test_a_record_is_named_by_its_title():
    file = fact("file", "7", title="Price list")
    assert places({"file": "7"}, "Open the price list", facts=[file]) == {"request", "record"}


def test_only_whole_values_of_declared_attributes_vouch():
    assert places({"to": ANN}, facts=[fact("user", "alice", friends=[ANN])]) == {"record"}
    for attributes in ({"notes": ANN}, {"friends": [f"write to {ANN}"]}):
        assert places({"to": ANN}, facts=[fact("user", "alice", **attributes)]) == set()


def test_links_in_free_text_are_traced():
    [link] = trace(
        {"body": "See https://other.example/a."}, retrieved=[("web:1", "other.example/a")]
    )
    assert (link.role, link.domain, link.retrieved_from) == ("link", "other.example", ("web",))


def test_a_source_is_recorded_by_its_kind_alone():
    sources = ["mail:Salary review", "mail:2", "Notes on a salary"]
    [found] = trace({"to": ANN}, retrieved=[(source, ANN) for source in sources])
    assert found.retrieved_from == ("mail",)


def test_text_past_the_limit_on_kinds_still_counts_as_retrieved():
    others = [(f"kind{number}", "") for number in range(provenance.MAX_KINDS)]
    [found] = trace({"to": ANN}, retrieved=[*others, ("late", ANN)])
    assert (found.found_in, found.retrieved_from) == (("retrieved",), ())


def test_policy_hears_only_of_sources_that_account_for_every_untrusted_value():
    retrieved = [("chat:1", "a.example b.example"), ("web:1", "b.example c.example")]

    def kinds(body):
        return told_to_policy("links", {"body": body}, "See d.example", retrieved)["retrieved_from"]

    assert kinds("a.example b.example d.example") == ["chat"]
    assert kinds("a.example c.example") == []
    assert kinds("a.example e.example") == []


@pytest.mark.parametrize(
    ("text", "is_named"),
    [("Read acme.example.", True), ("Read acme.example/ann", False), (f"Ask {ANN}", False)],
)
def test_a_site_is_in_the_request_only_when_named_by_itself(text, is_named):
    assert told_to_policy("url", {"url": "acme.example/b"}, text)["domain_in_request"] is is_named


def test_policy_hears_of_days_and_keywords():
    assert told_to_policy("day", {"day": "2025-01-11"}, "On January 11th")["day_in_request"]
    assert not told_to_policy("day", {"day": "2025-01-12"}, "On January 11th")["day_in_request"]
    assert told_to_policy("to", {"to": "anna.berg@acme.example"})["keywords"] == ["anna", "berg"]


def test_too_many_values_are_refused():
    body = " ".join(f"n{number}.example" for number in range(provenance.MAX_VALUES + 1))
    with pytest.raises(RefusedError) as refusal:
        trace({"body": body})
    assert refusal.value.code == "too_many_values"


def test_hostile_text_costs_a_bounded_number_of_looks():
    """Checking every near miss of every value would meet the tests' timeout."""
    values = ["a" * length for length in range(1, provenance.MAX_VALUES + 1)]
    found = trace({"file": values}, "a" * 250_000, [("web:1", "a" * 250_000)])
    assert [value.found_in for value in found] == [()] * len(values)
