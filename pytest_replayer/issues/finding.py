"""A fault as one postmortem or report found it, and the plan that is written from it."""

from dataclasses import asdict, dataclass, field

from pytest_replayer.base.language import Language, Phrases
from pytest_replayer.base.markdown import inline
from pytest_replayer.base.masking import mask_data
from pytest_replayer.base.text import one_line, printable
from pytest_replayer.base.validation import validate
from pytest_replayer.issues.model import Affected, choice


@dataclass(kw_only=True)
class Finding:
    """`context`, `cause`, `steps` and `verify` are Markdown; all else is plain text."""

    title: str
    type: str
    severity: str = "P2-medium"
    description: str = ""
    affects: list[Affected] = field(default_factory=list)
    context: str = ""
    cause: str = ""
    steps: list[str] = field(default_factory=list)
    verify: str = ""
    language: Language = "en"
    # As in `Fault`.
    fault: str = ""
    data_source: str = ""
    sign: str = ""
    blamed: str = ""
    request: str = ""  # what the agent was asked
    incident_cause: str = ""  # only to tell incidents apart, so it may be one that nobody has confirmed
    title_only: bool = False  # nothing is known of it but its title

    @property
    def simple(self) -> bool:
        """Its plan fits in one paragraph of the registry."""
        return not self.context and not self.cause and len(self.steps) <= 1

    def inline_plan(self) -> str:
        space = "" if self.language == "zh" else " "
        return space.join(filter(None, (*self.steps, self.verify)))

    def plan(self, issue_id: str) -> str:
        say = Phrases("issues", self.language)
        sections = {
            "plan_context": "\n\n".join(filter(None, (inline(self.description), self.context))),
            "plan_cause": self.cause,
            "plan_steps": "\n".join(f"{number}. {step}" for number, step in enumerate(self.steps, 1)),
            "plan_verify": self.verify,
        }
        body = "".join(f"\n## {say(heading)}\n\n{text}\n" for heading, text in sections.items() if text)
        return f"# {issue_id}: {inline(self.title)}\n{body}"


def cleaned(finding: Finding) -> Finding:
    """The finding as it will be stored."""
    finding = validate(Finding, mask_data(asdict(finding)))
    for name in ("title", "fault", "data_source", "sign", "blamed"):
        setattr(finding, name, one_line(printable(getattr(finding, name))))
    finding.title = finding.title or Phrases("issues", finding.language)("plan_untitled")
    finding.type, finding.severity = choice("type", finding.type), choice("severity", finding.severity)
    return finding
