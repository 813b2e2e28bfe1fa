"""A gate, checked and made ready to use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from holdgate.rules import gate_checks, policy_checks, policy_files
from holdgate.rules.arguments import Arguments
from holdgate.rules.cedar_schema import cedar_schema
from holdgate.rules.policy import ToolPolicy
from holdgate.rules.prompt import in_jev_form
from holdgate.rules.remedies import Location
from holdgate.rules.thresholds import UNCERTAIN_SUFFIX
from holdgate.schemas.base import JsonObject
from holdgate.schemas.canonical import fingerprint
from holdgate.schemas.default_questions import DEFAULT_QUESTIONS
from holdgate.schemas.errors import GateError, Mistake
from holdgate.schemas.gate import GateConfig, Tool
from holdgate.schemas.questions import Question
from holdgate.schemas.states import Reason

CONFIG_FILE = "gate.yaml"


@dataclass(frozen=True)
class GatedTool:
    config: Tool
    arguments: Arguments
    policy: ToolPolicy
    questions: dict[str, Question]
    asked: dict[str, JsonObject]
    """The questions as Jev is sent them."""
    question_versions: dict[str, str]
    """Of each question's wording. Moving a threshold leaves them as they are."""


class Gate:
    def __init__(
        self,
        config: GateConfig,
        cedar_files: Mapping[str, str],
        *,
        version: str,
        line_of: Callable[[Location], int] = lambda _: 1,
    ) -> None:
        """Raises GateError with every mistake that it can find."""
        self.config = config
        self.version = version
        self.questions = DEFAULT_QUESTIONS | config.questions

        mistakes: list[Mistake] = []
        self.policies = policy_files.read_policies(cedar_files, mistakes)
        arguments, problems = gate_checks.check(config, self.questions, self.policies)
        mistakes += [Mistake(CONFIG_FILE, line_of(at), problem) for at, problem in problems]
        if not problems:
            shapes = {name: tool.shape for name, tool in arguments.items()}
            self.cedar_schema = cedar_schema(config, shapes)
            mistakes += policy_checks.check(self.policies, self.cedar_schema)
        if mistakes:
            raise GateError(mistakes)

        self.tools = {name: self._gated(name, arguments[name]) for name in config.tools}
        self._sentences = self._gather_sentences()

    def _gated(self, name: str, arguments: Arguments) -> GatedTool:
        tool = self.config.tools[name]
        questions = {question: self.questions[question] for question in tool.questions}
        asked = {key: in_jev_form(question) for key, question in questions.items()}
        return GatedTool(
            config=tool,
            arguments=arguments,
            policy=ToolPolicy(self.config, name, arguments.shape, self.policies),
            questions=questions,
            asked=asked,
            # The order of a Choice's options sways the answer, so it is part of the wording.
            question_versions={
                key: fingerprint(wording, list(wording.get("criteria", ())))[:12]
                for key, wording in asked.items()
            },
        )

    def _gather_sentences(self) -> dict[str, str]:
        sentences = {reason.value: reason.says for reason in Reason}
        for question in self.questions.values():
            for code, rule in question.rules.items():
                sentences[code] = rule.says
                sentences[code + UNCERTAIN_SUFFIX] = f"The safety model was unsure: {rule.says}"
        sentences |= {name: budget.says for name, budget in self.config.budgets.items()}
        return sentences | {p.code: says for p in self.policies if (says := p.annotation("says"))}

    def says(self, code: str) -> str:
        """The plain sentence for a reason."""
        return self._sentences.get(code) or f"The rule “{code}” applies."

    def serves(self, tenant: str) -> bool:
        return self.config.tenants == "any" or tenant in self.config.tenants

    def quorum(self, role: str) -> int:
        configured = self.config.review.roles.get(role)
        return configured.quorum if configured else 1

    def fallback(self, role: str) -> str | None:
        configured = self.config.review.roles.get(role)
        return configured.fallback if configured else None
