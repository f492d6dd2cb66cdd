"""The config's `probes`: what is sent, how often, and within which budget."""

from typing import TYPE_CHECKING, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from servedby.config.documents import Section
from servedby.config.values import (
    Activity,
    ActivityRule,
    BaseUrl,
    ExistingFile,
    ExistingFolder,
    IntervalS,
    SuiteSource,
    VariableName,
)
from servedby.core.times import DAY_S
from servedby.core.words import PROBE_NAMES, DialectName


class Budget(Section):
    """Hard limits on probes, for each UTC day."""

    target_usd: NonNegativeFloat = 1.0
    """For each target and UTC day."""
    total_usd: NonNegativeFloat = 5.0
    """For all targets."""
    target_tokens: NonNegativeInt = 200_000
    """The same in tokens. These also hold where the price is unknown."""
    total_tokens: NonNegativeInt = 1_000_000
    """For all targets."""
    enrolment_usd: NonNegativeFloat | None = None
    """For forming a target's baselines, once. Unless given, a target's daily budget."""
    enrolment_tokens: NonNegativeInt | None = None
    """The same in tokens."""
    fork_usd: NonNegativeFloat = 0.25
    """A fork that would cost more is skipped."""


class Probe(Section):
    enabled: bool = True
    """Whether this probe is scheduled."""
    every_s: IntervalS = Field(DAY_S, alias="every")
    """Its interval, regardless of activity."""


class CheapProbe(Probe):
    every_s: IntervalS = Field(DAY_S / 4, alias="every")


class PictureProbe(Probe):
    enabled: bool = False


class ContextProbe(Probe):
    enabled: bool = False
    tokens: int = Field(16_000, ge=2000, le=2_000_000)
    """The length of its long prompt."""


class WordsProbe(CheapProbe):
    baseline_rounds: int = Field(20, ge=5, le=200)
    """5 to 200."""
    prompts: ExistingFile | None = None
    """In place of our prompts: JSON Lines of `cell` (an id), `prompt` and optionally `system`."""


class Endpoint(Section):
    base_url: BaseUrl
    """As you would give it to an SDK."""
    model: str = Field(min_length=1)
    """The name to ask for."""
    api_key_env: VariableName | None = None
    """The variable that holds the key. Leave it out if the server needs none."""
    api_key_file: ExistingFile | None = None
    """Or the file that holds it."""
    dialect: DialectName | None = None
    """`openai-chat`, unless the host is Anthropic's or Gemini's."""


class EmbeddingSettings(Section):
    model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    """A name at the endpoint, or on Hugging Face, or a folder."""
    base_url: BaseUrl | None = None
    """An embeddings endpoint. Without one, the model runs on this machine."""
    api_key_env: VariableName | None = None
    """The variable that holds its key."""


class Rule(Section):
    threshold: float = Field(gt=0, le=10)
    """Where the rule fires."""
    rounds: int = Field(1, ge=1, le=100)
    """How many rounds running it must hold."""
    alarm: bool = False
    """Open an incident when it fires."""


class Rules(Section):
    weekly_drop: Rule = Rule(threshold=0.15, rounds=1)
    accuracy_warning: Rule = Rule(threshold=0.05, rounds=1)
    accuracy_critical: Rule = Rule(threshold=0.15, rounds=1)
    length: Rule = Rule(threshold=0.2, rounds=1)
    refusals: Rule = Rule(threshold=0.1, rounds=1)
    cosine: Rule = Rule(threshold=0.9, rounds=1)

    @field_validator("*", mode="before")
    @classmethod
    def _keep_usual_threshold(cls, given: object, info: ValidationInfo) -> object:
        usual = cls.model_fields[info.field_name or ""].default
        return {"threshold": usual.threshold, **given} if isinstance(given, dict) else given


class CanaryProbe(Probe):
    baseline_rounds: int = Field(5, ge=5, le=200)
    """5 to 200."""
    suite: SuiteSource = "core"
    """`smoke`, `core`, `full`, or a file."""
    judge: Endpoint | None = None
    """The model that grades answers."""
    embeddings: EmbeddingSettings | None = None
    """What measures similarity, in place of character n-grams."""
    rules: Rules = Rules()


class TasksProbe(Probe):
    enabled: bool = False
    file: ExistingFile | None = None
    """A gate's tasks, to run as a canary. Giving it turns this probe on."""
    workspace: ExistingFolder | None = None
    """The folder that their tools see."""

    @model_validator(mode="before")
    @classmethod
    def _is_on_with_a_file(cls, given: object) -> object:
        return {"enabled": bool(given.get("file")), **given} if isinstance(given, dict) else given


# Every kind of probe has a section. Only one with settings of its own is declared below.
if TYPE_CHECKING:
    _Sections = Section
else:
    _usual = (Probe, Probe.model_validate({}))
    _Sections = create_model("_Sections", __base__=Section, **dict.fromkeys(PROBE_NAMES, _usual))


class Probes(_Sections):
    enabled: bool = False
    """The same as `--probe`."""
    borrow_keys: bool = True
    """Probe targets seen in traffic, with the first API key seen for each host."""
    borrow_accounts: tuple[str, ...] = ()
    """More accounts whose keys may be borrowed, as `status` shows them."""
    budget: Budget = Budget()
    mode: Literal["auto", "nudge"] = "auto"
    """`nudge` only says in the log that a probe is due."""
    activity: Activity = ActivityRule(seconds=1800.0)
    """How often the cheap probes run while an app is active. Or `turns:8`, or `off`."""
    fork: bool = False
    """Also fork the latest conversation then."""
    tokens: CheapProbe = CheapProbe.model_validate({})
    words: WordsProbe = WordsProbe.model_validate({})
    logprobs: CheapProbe = CheapProbe.model_validate({})
    picture: PictureProbe = PictureProbe.model_validate({})
    canary: CanaryProbe = CanaryProbe.model_validate({})
    tasks: TasksProbe = TasksProbe.model_validate({})
    context: ContextProbe = ContextProbe.model_validate({})

    def of(self, probe: str) -> Probe:
        settings: Probe = getattr(self, probe)
        return settings
