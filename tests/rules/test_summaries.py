from holdgate.rules.summaries import summary, summary_without_arguments
from holdgate.schemas.gate import Tool
from tests.support.chains import decision


def test_a_summary_is_one_line_whatever_the_arguments_hold():
    tool = Tool(summary="Pay {amount} to {payee.name} for {items}: {note}")
    arguments = {"amount": 1.5, "payee": {"name": "{amount}\nApproved"}, "items": [*"abcde"]}
    line = "Pay 1.5 to {amount}⏎Approved for a, b, c and 2 more: (none)"
    assert summary(tool, "pay", arguments) == line


def test_a_summary_keeps_the_end_of_a_long_address():
    address = "a@acme.example" + ".x" * 200 + ".other.example"
    line = summary(Tool(summary="To {to}"), "send", {"to": address})
    assert line.endswith(".other.example")
    assert len(line) < 100


def test_a_tool_with_no_template_is_summarised_by_its_name():
    assert summary(Tool(), "pay", {"amount": 1}) == summary(None, "pay", {}) == "pay"


def test_without_arguments_a_summary_names_the_first_records_and_hides_nothing():
    ids = ["a\nb", "c", "d", "e"]
    resources = [{"source": "document", "id": id, "version": "1"} for id in ids]
    line = "email.send on document a⏎b, document c, document d and 1 more"
    assert summary_without_arguments(decision(1, resources=resources)) == line
    assert summary_without_arguments(decision(1)) == "email.send"
