"""A LangChain chat model that follows a script."""

from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage


class ScriptedChat(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def scripted(*turns):
    """Each turn is the model's text, or its calls as a list of (tool, arguments)."""

    def message(turn):
        if isinstance(turn, str):
            return AIMessage(turn)
        # Numbered afresh in each message, as some models do.
        calls = [{"name": t, "args": a, "id": f"call_{n}"} for n, (t, a) in enumerate(turn)]
        return AIMessage("", tool_calls=calls)

    return ScriptedChat(messages=map(message, turns))
