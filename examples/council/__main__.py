"""Starts what the council needs, and puts questions to it."""

import os
from contextlib import AsyncExitStack, suppress
from datetime import datetime
from pathlib import Path

import click

from examples.council import script
from examples.council.council import Council, Saved
from examples.council.panel import PANEL_CALLS, SEATS, ChatPanel, Panel, Question
from holdgate import AsyncClient, HoldgateError, RefusedError, SessionSigner, Settings
from holdgate.cli.shared import run_until_stopped
from holdgate.connectors.chat import Chat
from holdgate.connectors.http import open_transport
from holdgate.connectors.urls import configured_url
from holdgate.infra.jev_standin import JevStandIn
from holdgate.infra.local_stack import LocalStack

GATE = Path(__file__).parent


@click.command()
@click.argument("question", required=False)
@click.argument("alternatives", nargs=-1)
@click.option("--city", default="Madrid", show_default=True)
@click.option("--scripted-jev", is_flag=True, help="Let a scripted stand-in play Jev.")
@click.option("--connect", is_flag=True, help="Use the running `holdgate up examples/council`.")
@click.option("--panel-url", help="An OpenAI-compatible API. Its key is read from PANEL_API_KEY.")
@click.option("--model", "models", multiple=True, help="A model of that API. Give up to three.")
def main(
    question: str | None,
    alternatives: tuple[str, ...],
    city: str,
    scripted_jev: bool,
    connect: bool,
    panel_url: str | None,
    models: tuple[str, ...],
) -> None:
    """Put QUESTION to the council, or three sample questions if none is given."""
    if bool(panel_url) != bool(models):
        raise click.UsageError("--panel-url and --model go together")
    if len(models) > SEATS:
        raise click.UsageError(f"the panel has {SEATS} seats, so give at most that many models")
    if scripted_jev and connect:
        raise click.UsageError("a running stack has its own Jev, so leave out --scripted-jev")
    samples = {text: scene.alternatives for text, scene in script.SCENES.items()}
    today = datetime.now().astimezone().date().isoformat()
    asked = {question: alternatives} if question is not None else samples
    questions = [Question(text, today, city, named) for text, named in asked.items()]

    async def run() -> None:
        async with AsyncExitStack() as cleanup:
            panel: Panel = script.ScriptedPanel()
            if panel_url:
                transport = await cleanup.enter_async_context(open_transport())
                url, key = configured_url(panel_url, "the panel"), os.getenv("PANEL_API_KEY", "")
                panel = ChatPanel(Chat(url, key, transport), models)
            click.echo(panel.description)
            if connect:
                holdgate = await cleanup.enter_async_context(AsyncClient())
            else:
                holdgate = await start_holdgate(cleanup, scripted_jev)
            await hold_sittings(Council(holdgate, panel, lambda s: click.echo(f"  {s}")), questions)

    try:
        run_until_stopped(run())
    except HoldgateError as error:
        raise click.ClickException(str(error)) from error


async def start_holdgate(cleanup: AsyncExitStack, scripted_jev: bool) -> AsyncClient:
    settings = Settings(state=Path(os.getenv("HOLDGATE_STATE") or ".holdgate-council"))
    env = {}
    if scripted_jev:
        click.echo("Jev is played by a scripted stand-in, which knows only the sample questions.")
        jev = await cleanup.enter_async_context(JevStandIn(model="scripted", latency_s=0.3))
        jev.script = script.jev_answers
        env = {"TYPESAFE_API_KEY": "scripted", "TYPESAFE_BASE_URL": jev.url}
    elif settings.jev_api_key is None:
        click.echo("TYPESAFE_API_KEY is not set, so only policy applies. Try --scripted-jev.")
    click.echo(f"Starting Holdgate in {settings.state} ...")
    stack = LocalStack(GATE, settings, env=env, stages=("enrich", "enforce", "record"))
    await cleanup.enter_async_context(stack)
    holdgate = await cleanup.enter_async_context(AsyncClient(stack.settings))
    # A new stack's first round trip is its slowest, and should not use up a question's patience.
    with suppress(RefusedError):
        await holdgate.status("warm-up", session=sign_in(holdgate.settings))
    return holdgate


def sign_in(settings: Settings) -> str:
    """Stands for the application that signs the user in. The council gets only the token."""
    return SessionSigner(settings.keys_folder).sign(user="alice", tenant="town", request=None)


async def hold_sittings(council: Council, questions: list[Question]) -> None:
    session = sign_in(council.holdgate.settings)
    saved: list[Saved] = []
    for question in questions:
        click.secho(f"\n{question.question}", bold=True)
        saved.append(await council.ask(question, session=session))
    click.echo(
        f"\nSaved {sum(s.calls for s in saved)} of {PANEL_CALLS * len(saved)} panel calls, "
        f"and {sum(s.waiting_s for s in saved):.1f} s of waiting for the planner."
    )


main()
