import pytest

from holdgate.rules.addresses import (
    email_link,
    links_in,
    normalize_email,
    normalize_path,
    normalize_url,
    url_link,
)


def test_an_address_has_one_spelling():
    assert normalize_email(" Ann.Lee@ACME.Example ") == "ann.lee@acme.example"


@pytest.mark.parametrize(
    "written",
    [
        "a@acme.example, b@other.example",
        "a@acme.example;b@other.example",
        "b@other.example\na@acme.example",
        "ann@acme.example <b@other.example>",
        '"ann@acme.example" <b@other.example>',
        "Ann (acme.example) b@other.example",
        '"b@other.example"@acme.example',
        "b%other.example@acme.example",
        "other.example!b@acme.example",
        "a@acme.example.",
        "ann",
    ],
)
def test_anything_but_one_bare_address_is_refused(written):
    with pytest.raises(ValueError, match=r"exactly one address|no valid domain"):
        normalize_email(written)


@pytest.mark.parametrize(
    "written",
    [
        "a@acme.example.other.example",
        "a@notacme.example",
        "a@\N{CYRILLIC SMALL LETTER A}cme.example",
    ],
)
def test_a_look_alike_domain_is_another_domain(written):
    domain = email_link(normalize_email(written)).domain
    assert domain.isascii()
    assert domain != "acme.example"


def test_a_url_keeps_the_case_of_its_path_only():
    assert normalize_url("HTTPS://Acme.Example:8443/Plan") == "https://acme.example:8443/Plan"
    assert url_link("https://Acme.Example/Plan/") == ("acme.example/Plan", "acme.example")


@pytest.mark.parametrize(
    "written",
    [
        "https://acme.example@other.example/",
        "https://other.example\\@acme.example/",
        "file:///plan",
        "acme.example other.example",
    ],
)
def test_a_url_whose_host_could_be_misread_is_refused(written):
    with pytest.raises(ValueError, match="one http or https address"):
        normalize_url(written)


@pytest.mark.parametrize(
    ("written", "path"),
    [
        ("project/../project-secrets/key", "project-secrets/key"),
        ("project/./notes//a/", "project/notes/a"),
        ("//project/a", "/project/a"),
        ("/project/../../key", "/key"),
    ],
)
def test_a_path_is_resolved_before_it_is_judged(written, path):
    assert normalize_path(written) == path


@pytest.mark.parametrize("written", ["../key", "project/../../key", "project\\..\\key", "a\0b"])
def test_a_path_that_leaves_its_root_is_refused(written):
    with pytest.raises(ValueError, match="stays under its root"):
        normalize_path(written)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("See https://Other.example/a?b=1.", ["other.example/a?b=1"]),
        ("[acme.example](http://other.example/x)", ["acme.example", "other.example/x"]),
        ("Write to <Ann@other.example>, please", ["ann@other.example"]),
        ("www.other.example:8080/in!", ["www.other.example:8080/in"]),
        ("_other.example_", ["other.example"]),
        ("v1.2/other.example", ["other.example"]),
        ("report.pdf?other.example", ["other.example"]),
        ("at 192.0.2.7/x", ["192.0.2.7/x"]),
        ("It rose 7.2% (e.g. in report.pdf).", []),
    ],
)
def test_finds_what_a_mail_program_would_make_a_link_of(text, found):
    assert [link.value for link in links_in(text)] == found


def test_a_link_goes_to_the_host_after_the_at_sign():
    [link] = links_in("https://acme.example@other.example/")
    assert link.domain == "other.example"


@pytest.mark.parametrize("piece", ["a", "1.", "a@", "a+", "-.", "a:/", "1.1/", "_"])
def test_hostile_text_is_read_to_its_end(piece):
    """In quadratic time this would take many minutes, and so meet the tests' timeout."""
    text = piece * (300_000 // len(piece)) + ".1,other.example"
    assert list(links_in(text))[-1].value.endswith("other.example")
