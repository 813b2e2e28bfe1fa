"""Templates, and the filters that keep what others wrote visible and inert."""

import json
from datetime import UTC, datetime
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse

from holdgate.console import charts, words
from holdgate.rules.summaries import as_text
from holdgate.rules.visible import pieces

_MARKUP = {
    "text": Markup("{text}"),
    "hidden": Markup('<mark class="hidden">{says}</mark>'),
    "alike": Markup('<mark class="alike">{text}<small>{says}</small></mark>'),
}


def marked(value: object, is_address: bool = False) -> Markup:
    parts = pieces(as_text(value), is_address=is_address)
    inner = Markup().join(_MARKUP[part.kind].format(**part._asdict()) for part in parts)
    return Markup("<bdi>{}</bdi>").format(inner)  # Right-to-left text reorders nothing outside.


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
    "pretty": partial(json.dumps, indent=2, ensure_ascii=False),
}


def render(request: Request, template: str, status: int = 200, **context: object) -> HTMLResponse:
    common = {"reviewer": None, "csrf": request.session.get("csrf", ""), "path": request.url.path}
    return HTMLResponse(_templates.get_template(template).render(common | context), status)
