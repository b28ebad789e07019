"""What the bot says about each directive."""

from dataclasses import dataclass

from bot.core.language import N_


@dataclass(frozen=True, slots=True)
class Wording:
    """Whole sentences for each setting, since in other languages its noun changes the words around it."""

    changed: str  # for any value that `Directive.confirmations` lacks
    cleared: str
    current: str
    unrecognized: str
    not_permitted: str


THINKING = Wording(
    N_("Thinking level set to {value}."),
    N_("Thinking level reset to default. It is now {value}."),
    N_("Current thinking level: {value}."),
    N_('Unrecognized thinking level "{typed}". Valid values: {options}.'),
    N_("Only an admin, or someone in commands.allowFrom, may set the thinking level here."),
)
FAST = Wording(
    N_("Fast mode set to {value}."),
    N_("Fast mode reset to default. It is now {value}."),
    N_("Current fast mode: {value}."),
    N_('Unrecognized fast mode "{typed}". Valid values: {options}.'),
    N_("Only an admin, or someone in commands.allowFrom, may set the fast mode here."),
)
REASONING = Wording(
    N_("Reasoning stream enabled."),
    N_("Reasoning level reset to default. It is now {value}."),
    N_("Current reasoning level: {value}."),
    N_('Unrecognized reasoning level "{typed}". Valid values: {options}.'),
    N_("Only an admin, or someone in commands.allowFrom, may set the reasoning level here."),
)
MODEL = Wording(
    N_("Model set to {value}."),
    N_("Model reset to default. It is now {value}."),
    N_("Current model: {value}."),
    N_('Unrecognized model "{typed}". Valid values: {options}.'),
    N_("Only an admin, or someone in commands.allowFrom, may set the model here."),
)
VERBOSE = Wording(
    N_("Verbose logging set to {value}."),
    N_("Verbose level reset to default. It is now {value}."),
    N_("Current verbose level: {value}."),
    N_('Unrecognized verbose level "{typed}". Valid values: {options}.'),
    N_("Only an admin, or someone in commands.allowFrom, may set the verbose level here."),
)
TRACE = Wording(
    N_("Plugin trace enabled."),
    N_("Trace level reset to default. It is now {value}."),
    N_("Current trace level: {value}."),
    N_('Unrecognized trace level "{typed}". Valid values: {options}.'),
    N_("Only an admin, or someone in commands.allowFrom, may set the trace level here."),
)
ELEVATED = Wording(
    N_("Elevated mode set to {value}."),
    N_("Elevated mode reset to default. It is now {value}."),
    N_("Current elevated mode: {value}."),
    N_('Unrecognized elevated mode "{typed}". Valid values: {options}.'),
    N_("Only an admin may set the elevated mode here."),
)
LANGUAGE = Wording(
    N_("Language set to {value}."),
    N_("Language reset to default. It is now {value}."),
    N_("Current language: {value}."),
    N_('Unrecognized language "{typed}". Valid values: {options}.'),
    N_("Only an admin, or someone in commands.allowFrom, may set the language here."),
)
