"""Pydantic AI behind Holdgate: a toolset that guards every tool of the one it wraps."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import ApprovalRequired, RunContext, ToolsetTool, WrapperToolset

from holdgate import ActionError, Call, Guard, HeldError


@dataclass
class GuardedToolset(WrapperToolset[Any]):
    guard: Guard

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        async def run(granted: Call) -> Any:
            typed = tool.args_validator.validate_python(granted.arguments)
            return await self.wrapped.call_tool(name, typed, ctx, tool)

        given = {key: value for key, value in tool_args.items() if value is not None}
        asked_at = [each.timestamp for each in ctx.messages if each.kind == "response"][-1]
        try:
            return await self.guard.acall(name, given, run, key=f"{asked_at} {ctx.tool_call_id}")
        except HeldError as held:
            # Resuming makes this call again, and the key makes it the same action.
            raise ApprovalRequired({"id": held.id, "message": str(held)}) from held
        except ActionError as error:
            return f"Holdgate: {error}"
