"""`holdgate check`, and through it the checks of a gate's config and policies."""

import socket

import pytest

from tests.support.gate_files import Folder, holdgate
from tests.support.stack import EXAMPLES

GATE, POLICY, PEOPLE, CASES = "gate.yaml", "policy.cedar", "people.yaml", "cases.yaml"
TICKETS = "file: tickets.yaml"
BODY = "maxLength: 10000"
TRUSTED = "context.provenance.to.trusted"


@pytest.fixture
def folder(tmp_path):
    return Folder.starter(tmp_path)


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        (GATE, "consequential: false", "consequental: false", "did you mean `consequential`?"),
        (GATE, "at_least: 0.5", "at_least: 0.5, thn: deny", "did you mean `then`?"),
        (GATE, "tenants: [acme]", "tenants: [7]", "put it in quotes"),
        (GATE, "principal: person", "principal: Person", "did you mean `person`?"),
        (GATE, "active: boolean", "active: bool", "must be string, strings, integer"),
        (GATE, "vouches_for: [customer]", "vouches_for: [custmer]", "did you mean `customer`?"),
        (GATE, "{to: null}", "{too: null}", "did you mean `to`?"),
        (GATE, "[off_topic]", "[of_topic]", "did you mean `off_topic`?"),
        (GATE, BODY, "maxlength: 10000", "did you mean `maxLength`?"),
        (GATE, BODY, "maxLength: many", "not a usable JSON Schema"),
        (GATE, "[ticket, to, body]", "[ticket, to, bdy]", "did you mean `body`?"),
        (GATE, "role: supervisor", "roles: {superviser: {quorum: 2}}", "mean `supervisor`?"),
        (GATE, TICKETS, "http: https://t.example/{id}/{tennant}", "did you mean `tenant`?"),
        (GATE, TICKETS, "http: https://t.example/${id}", "the URL needs {id}"),
        (GATE, TICKETS, "http: https://{id}.example/", "an agent would choose the host"),
        (GATE, TICKETS, "http: t.example/{id}", "must begin with http://"),
        (GATE, TICKETS, "http: ${BASE:-x}/{id}", "as ${NAME}"),
        (GATE, TICKETS, "file: ticket.yaml", "did you mean `tickets.yaml`?"),
        (GATE, TICKETS, "python: agents.py:find", "did you mean `agent.py`?"),
        (GATE, TICKETS, "python: agent.py:read_tickets", "did you mean `read_ticket`?"),
        (GATE, TICKETS, "python: not_installed:find", "No module named"),
        (POLICY, "resource.team", "resource.taem", "did you mean `team`?"),
        (POLICY, TRUSTED, "context.arguments has bdy", "did you mean `body`?"),
        (POLICY, '"ticket.reply"', '"ticket.replay"', "did you mean `ticket.reply`?"),
        (POLICY, "is Ticket", "is ticket", "did you mean `Ticket`?"),
        (PEOPLE, "sam: {active: true", "sam: {active: yes", "a boolean is true or false"),
        (PEOPLE, "roles: []", "roles: clerk", "strings are a list"),
        (PEOPLE, "sam:", "sam\N{NO-BREAK SPACE}:", "no-break space"),
        (PEOPLE, "sam:", "sam\u200b:", "invisible character"),
        (CASES, "tool: ticket.read", "tool: ticket.raed", "did you mean `ticket.read`?"),
        (CASES, "{off_topic: 0.9}", "{off_topic: 90}", "from 0 to 1"),
        (CASES, "{off_topic: 0.9}", "{offtopic: 0.9}", "did you mean `off_topic`?"),
        (CASES, "{state: allowed}", "{state: allow}", "'allowed'"),
        (CASES, "{active: false", "{actve: false", "did you mean `active`?"),
    ],
)
def test_a_mistake_comes_with_its_file_line_and_remedy(folder, file, old, new, said):
    line = folder.edit(file, old, new)
    result = holdgate("check", folder.path)
    place = f"{folder.path / file}:{line}: error: "
    assert result.exit_code == 1
    assert any(one.startswith(place) and said in one for one in result.output.splitlines())


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("principal.active };", "principal.active }", "end each policy with a semicolon"),
        ("resource.team ==", "resource.team =", "compare with =="),
        (TRUSTED, 'decimal("25").lessThan(decimal("1.0"))', "a decimal needs a point"),
        (TRUSTED, "1.5 > 1", 'decimal("1.50")'),
        ('@review("supervisor")', '@reveiw("supervisor")', "did you mean `review`?"),
        ("permit (principal", '@review("x") permit (principal', "@review belongs on a forbid"),
        ("permit (principal", "permit (principal == ?principal", "templates are not supported"),
        ('@id("other_team")', '@id("stopped")', "give the reason `stopped`"),
        ("resource is Ticket)\nunless { resource.team", "resource)\nunless { 1", "not compatible"),
    ],
)
def test_a_policy_that_cedar_would_misread_does_not_load(folder, old, new, said):
    folder.edit(POLICY, old, new)
    output = holdgate("check", folder.path).output
    assert said in output
    assert "does not load" in output


def test_a_case_that_comes_out_otherwise_fails_and_the_others_still_run(folder):
    folder.edit("tickets.yaml", "payroll", "support")
    result = holdgate("check", folder.path)
    assert result.exit_code == 1
    assert "expected denied [other_team] but got allowed []" in result.output
    assert "5 of 6 cases pass" in result.output


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("reasons: [other_team]", "reasons: []", "but got denied [other_team]"),
        ("owner: supervisor", "owner: security", "expected the owner security"),
        ("{off_topic: 0.9}", "{off_topic: 0.9}\n    approved_by: [sam]", "but got allowed"),
        ("{off_topic: 0.9}", "{off_topic: null}", "but got allowed"),
        ("{ticket: T-1}", "{ticket: T-1}\n    approved_by: [sam]", "sam had nothing to approve"),
    ],
)
def test_every_part_of_a_case_counts(folder, old, new, said):
    folder.edit(CASES, old, new)
    assert said in holdgate("check", folder.path).output


def test_a_record_from_a_service_must_be_given_and_an_unset_variable_is_only_a_note(folder):
    folder.edit(GATE, TICKETS, "http: ${TICKETS_URL}/{id}")
    assert "it needs the ticket `T-1`" in holdgate("check", folder.path).output

    facts = "facts:\n  ticket:\n    T-1: {team: support, customer: kim@customer.example}\n"
    folder.edit(CASES, "cases:", facts + "    T-2: {team: x, customer: y}\ncases:")
    result = holdgate("check", folder.path)
    assert result.exit_code == 0
    assert "note: TICKETS_URL is not set" in result.output


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("import os\nos.environ['CRM_KEY']\ndef find(**query): ...", "note: CRM_KEY is not set"),
        ("{}['CRM_KEY']\ndef find(**query): ...", "error: cannot load"),
        ("def find(id): ...", "error: crm.py:find must take the parameters id, tenant"),
        ("\ndef find(:", "error: crm.py is not valid Python: invalid syntax (crm.py, line 2)"),
    ],
)
def test_a_function_is_loaded_and_held_against_its_use(folder, code, said):
    folder.write("crm.py", code)
    folder.edit(GATE, "\ntools:", "  crm: {python: 'crm.py:find'}\ntools:")
    assert said in holdgate("check", folder.path).output


def test_what_may_be_a_slip_is_a_note(folder):
    folder.edit(PEOPLE, "supervisor", "superviser")
    folder.edit(GATE, "team: string, customer", "locked: 'boolean?', team: string, customer")
    folder.edit("tickets.yaml", "{team", "{lockd: true, team")
    folder.edit("tickets.yaml", "payroll", "'payroll '")
    (folder.path / "policy").mkdir()
    folder.write("policy/more.cedar", "forbid (principal, action, resource);")
    result = holdgate("check", folder.path)
    assert result.exit_code == 0
    for said in ("0 here have the role `supervisor`", "mean `locked`?", "more.cedar:1: note"):
        assert said in result.output
    assert "'T-2': its team has a blank at one end" in result.output


def test_a_bad_record_in_each_tenants_json_file_is_found_by_line(folder):
    folder.edit(GATE, "[acme]", "any")
    folder.edit(GATE, "file: people.yaml", "file: people.yaml\n    shared: true")
    folder.edit(GATE, TICKETS, "file: of-{tenant}.json")
    folder.write("of-b.json", '{\n"T-1": {"team": "a", "customer": "b"},\n"T-2": {"team": 1}}')
    assert "of-b.json:3: error: 'T-2'" in holdgate("check", folder.path).output


def test_the_schema_is_printed_even_while_a_policy_is_wrong(folder):
    folder.edit(POLICY, "resource.team", "resource.taem")
    output = holdgate("check", folder.path, "--schema").output
    assert "entity Ticket in [Group] = {\n  customer: String," in output
    assert "to: Provenance" in output


@pytest.mark.parametrize("example", ["procurement", "refunds"])
def test_the_examples_pass_their_cases_with_no_network(example, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it connected"))
    result = holdgate("check", EXAMPLES / example)
    assert result.exit_code == 0, result.output
    assert result.output.count("ok  ") > 10
