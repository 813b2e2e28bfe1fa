import shlex
from pathlib import Path

import click


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--from-mcp",
    metavar="SERVER",
    help='Draft the tools of an MCP server: "COMMAND", a URL, or a saved tools/list .json file.',
)
@click.option(
    "--from-openai",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Draft the tools in an OpenAI-style JSON file.",
)
def command(folder: Path, from_mcp: str | None, from_openai: Path | None) -> None:
    """Write a starter gate and agent, or draft a gate from your tools. It overwrites nothing."""
    from holdgate.authoring import starter

    place = shlex.quote(str(folder))
    steps = [f"holdgate check {place}", f"holdgate up {place}"]
    if from_mcp is None and from_openai is None:
        files = starter.template("starter")
        app = shlex.quote(str(folder / "app.py"))
        steps.append(f"python {app}    # in a second terminal, from this directory")
    else:
        # Before any server is started for nothing.
        starter.refuse_to_overwrite(folder, starter.template("drafted"))
        files = _drafted(from_mcp, from_openai)
    starter.write(folder, files)
    click.echo(f"Wrote {', '.join(sorted(files))} in {folder}. Next:")
    for step in steps:
        click.echo(f"  {step}")


def _drafted(from_mcp: str | None, from_openai: Path | None) -> dict[str, str]:
    from holdgate.authoring import drafting, tool_lists
    from holdgate.rules.visible import visible_line

    listed = tool_lists.from_file(from_openai) if from_openai else []
    listed += tool_lists.from_mcp(from_mcp) if from_mcp is not None else []
    files, notes = drafting.draft(listed)
    for note in notes:
        click.echo(f"note: {visible_line(note)}", err=True)
    return files
