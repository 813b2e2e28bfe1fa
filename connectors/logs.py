"""Logs: a JSON object a line, or plain lines on a terminal."""

import logging
import sys

import structlog


def configure(level: str) -> None:
    # Tracebacks are plain, since the kind that shows local variables would show arguments.
    renderer: structlog.typing.Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    formatter = structlog.stdlib.ProcessorFormatter(
        foreign_pre_chain=[
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.stdlib.add_log_level,
            structlog.stdlib.add_logger_name,
            structlog.stdlib.ExtraAdder(),
            structlog.processors.format_exc_info,
        ],
        processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, renderer],
    )
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    # Libraries stay at `warning` whatever the level: below it they print whole records.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("holdgate").setLevel(level.upper())
    logging.getLogger("holdgate.streams.faust_app").setLevel(logging.WARNING)  # Faust's chatter.
