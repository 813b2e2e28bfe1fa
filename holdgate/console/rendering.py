"""Templates, and the filters that keep what others wrote visible and inert."""

import re
from datetime import UTC, datetime
from html import escape

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse

from holdgate.console import charts, words
from holdgate.rules.summaries import as_text
from holdgate.rules.visible import pieces

_MARKUP = {
    "text": "{0}",
    "hidden": '<mark class="hidden">{1}</mark>',
    "alike": '<mark class="alike">{0}<small>{1}</small></mark>',
}
_SPELLED_OUT = re.compile("⟦([^⟦⟧]*)⟧")


def marked(value: object, is_address: bool = False) -> Markup:
    parts = pieces(as_text(value), is_address=is_address)
    return _isolated(
        "".join(_MARKUP[kind].format(escape(text), escape(says)) for kind, text, says in parts)
    )


def _summary(line: str) -> Markup:
    """A summary comes with whatever was hidden in it already spelled out."""
    return _isolated(_SPELLED_OUT.sub(_MARKUP["hidden"].format("", r"\1"), escape(line)))


def _isolated(html: str) -> Markup:
    return Markup(f"<bdi>{html}</bdi>")  # Right-to-left text then reorders nothing around it.


def _moment(at_ms: int) -> Markup:
    at = datetime.fromtimestamp(at_ms // 1000, UTC)
    return Markup('<time datetime="{}" title="{}">{}</time>').format(
        at.isoformat(), f"{at:%d %b %Y, %H:%M:%S} UTC", words.ago(at_ms)
    )


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(words=words, frame=charts)
_templates.filters |= {
    "marked": marked,
    "moment": _moment,
    "plain": words.plain,
    "count": "{:,}".format,
    "summary": _summary,
}


def render(request: Request, template: str, status: int = 200, **context: object) -> HTMLResponse:
    common = {"reviewer": None, "csrf": request.session.get("csrf", ""), "path": request.url.path}
    return HTMLResponse(_templates.get_template(template).render(common | context), status)
