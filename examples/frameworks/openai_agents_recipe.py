"""The OpenAI Agents SDK behind Holdgate: the guard goes under `function_tool`."""

from agents import Agent, Model, RunContextWrapper, default_tool_error_function, function_tool

from holdgate import ActionError, Guard, HeldError

HeldIds = list[str]


def explain(run: RunContextWrapper[HeldIds], error: Exception) -> str:
    if isinstance(error, HeldError):
        run.context.append(error.id)
    if isinstance(error, ActionError):
        return f"Holdgate: {error}"
    return default_tool_error_function(run, error)


def build_agent(model: str | Model, guard: Guard) -> Agent[HeldIds]:
    @function_tool(failure_error_function=explain)
    @guard.tool()
    def send_email(to: str, body: str, urgent: bool = False) -> str:
        """Sends a mail."""
        print(f"Mail to {to}: {body}")
        return "Sent."

    return Agent(name="Assistant", model=model, tools=[send_email])
