"""The stages, and the function that runs each."""

STAGES = {
    "enrich": "holdgate.streams.enrich:run",
    "enforce": "holdgate.consumers.enforce:run",
    "record": "holdgate.consumers.record:run",
    "execute": "holdgate.consumers.execute:run",
    "console": "holdgate.console.server:run",
    "api": "holdgate.api.server:run",
    "notify": "holdgate.consumers.notify:run",
    "judge": "holdgate.consumers.judge:run",
}
