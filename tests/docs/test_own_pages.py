"""The pages that repeat something from the code say what the code says."""

import re

import pytest

from holdgate.connectors import metrics
from holdgate.schemas.actions import Proposal
from holdgate.schemas.settings import Settings
from holdgate.schemas.states import Reason, State
from holdgate.schemas.updates import SignedUpdate


@pytest.fixture
def read(pytestconfig):
    return lambda path: (pytestconfig.rootpath / path).read_text()


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]


def test_every_link_leads_to_a_file_and_a_heading_in_it(pytestconfig):
    root = pytestconfig.rootpath
    for page in (root / "README.md", *root.glob("docs/*.md")):
        for path, anchor in re.findall(r"]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                slugs = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in slugs, f"{page.name}: {path}#{anchor}"


def test_the_readme_lists_every_page_and_shows_the_real_policy(read, pytestconfig):
    readme = read("README.md")
    assert not [p.name for p in pytestconfig.rootpath.glob("docs/*.md") if p.name not in readme]
    assert block(readme, "cedar") in read("examples/procurement/policy.cedar")
    assert block(readme, "python") == block(read("docs/python.md"), "python")


def test_every_state_reason_setting_and_metric_is_documented(read, pytestconfig):
    assert not [code for code in (*State, *Reason) if f"`{code}`" not in read("docs/concepts.md")]
    manual = "".join(page.read_text() for page in pytestconfig.rootpath.glob("docs/*.md"))
    variables = [
        f"HOLDGATE_{n.upper()}" for n, f in Settings.model_fields.items() if not f.validation_alias
    ]
    names = [
        metric._name
        for name, metric in vars(metrics).items()
        if re.fullmatch(r"[A-Z]\w+[A-Z]", name)
    ]
    assert not [name for name in variables + names if name not in manual]


def test_the_samples_are_real(read):
    assert Proposal.model_validate_json(block(read("docs/concepts.md"), "json")).id
    assert SignedUpdate.model_validate_json(block(read("docs/executors.md"), "json")).key
    assert block(read("docs/executors.md"), "python") == read("examples/mail_executor.py")
