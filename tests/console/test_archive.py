"""The console's queries, on invented decisions in the embedded engine."""

from types import SimpleNamespace

import pytest

from holdgate.connectors.clickhouse.writer import open_writer
from holdgate.console.archive import Archive, Search
from holdgate.infra.sample_data import add_sample_data
from holdgate.rules.review_standing import Reviewer
from holdgate.schemas.settings import Settings

ANYTHING = Search(text="", principal="", tool="", state="", days=7, before="")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    settings = Settings(state=tmp_path_factory.mktemp("state"))
    with open_writer(settings) as writer:
        add_sample_data(writer, actions=300, days=3)
        yield Archive(settings)


async def test_pages_of_a_search_join_up(archive):
    whole = await archive.search("acme", ANYTHING, limit=20)
    rest = await archive.search("acme", ANYTHING._replace(before=whole[7]["position"]), limit=12)
    assert (len(whole), rest) == (20, whole[8:])


async def test_a_search_goes_by_the_latest_state_and_takes_words_as_words(archive):
    done = await archive.search("acme", ANYTHING._replace(state="executed"), limit=500)
    assert {row["state"] for row in done} == {"executed"}
    assert await archive.search("acme", ANYTHING._replace(state="executing"), limit=9) == []
    assert await archive.search("acme", ANYTHING._replace(text="' OR 1 --\\%"), limit=9) == []


async def test_only_the_sampled_share_is_offered_for_labelling(archive):
    async def offered(rate, **options):
        tools = {"email.send": SimpleNamespace(question_versions={"beyond_request": "v1"})}
        gate = SimpleNamespace(tools=tools, config=SimpleNamespace(label_sample=rate))
        reviewer = Reviewer(name="dana", tenant="acme", roles=())
        return await archive.unlabelled(gate, reviewer, **options)

    first = await offered(0.5)
    assert first == await offered(1, only=first) is not None
    assert await offered(0.5, but_not=[first]) not in (first, None)
    assert await offered(0) is await offered(1e-9, only=first) is None
