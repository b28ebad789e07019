"""What the bot says about directives."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bot.core.messages import Button, Rights
from bot.core.models import Model
from bot.core.runs import ChatCommand
from bot.directives.resolve import Settings
from bot.directives.table import CLEAR, COMMANDS, DIRECTIVES, FAST, MODEL, REASONING, START, THINKING, Directive

LONGEST_ECHO = 80
LONGEST_BUTTON_COMMAND = 64  # bytes: Telegram's limit
MOST_BUTTONS = 25  # Discord's limit
HOW_TO_BECOME_ADMIN = (
    "To become one, ask whoever runs this bot to add your id (see /whoami) to commands.ownerAllowFrom."
)


@dataclass(frozen=True, slots=True)
class Audience:
    rights: Rights
    in_group: bool = False
    has_previews: bool = True


def confirmation(directive: Directive, value: str, settings: Settings, audience: Audience) -> str:
    """`settings` already holds the change."""
    if value == CLEAR:
        sentence = f"{directive.noun.capitalize()} reset to default. It is now {described(directive, settings)}."
    else:
        sentence = directive.confirmations.get(value) or directive.confirmation.format(settings.label(directive, value))
    return " ".join((sentence, *_caveats(directive, settings, audience)))


def query(directive: Directive, settings: Settings, audience: Audience) -> str:
    current = f"Current {directive.noun}: {described(directive, settings)}."
    return " ".join((current, *_caveats(directive, settings, audience), f"Options: {_options(directive, settings)}."))


def buttons(directive: Directive, settings: Settings) -> list[Button]:
    offered = [*settings.options(directive)[: MOST_BUTTONS - 1], (CLEAR, CLEAR)]
    made = (Button(label, f"/{directive.names[0]} {value}") for value, label in offered)
    return [button for button in made if len(button.command.encode()) <= LONGEST_BUTTON_COMMAND]


def described(directive: Directive, settings: Settings) -> str:
    """The value in force with its source, and what was asked for if that is something else."""
    resolved = settings.get(directive)
    label = settings.label(directive, resolved.value)
    if resolved.asked == resolved.value:
        return f"{label} (from {resolved.source})"
    lack = "is no longer configured" if directive is MODEL else f"is not offered by {settings.model.ref}"
    return f"{label} ({resolved.asked}, from {resolved.source}, {lack})"


def unrecognized(directive: Directive, typed: str, settings: Settings) -> str:
    shown = typed if len(typed) <= LONGEST_ECHO else f"{typed[:LONGEST_ECHO]}…"
    return f'Unrecognized {directive.noun} "{shown}". Valid values: {_options(directive, settings)}.'


def unsupported(level: str, settings: Settings) -> str:
    refusal = f'Thinking level "{level}" is not supported for {settings.model.ref}.'
    return f"{refusal} Its levels: {_options(THINKING, settings)}."


def not_permitted(directive: Directive) -> str:
    who = "an admin" if directive.least_rights is Rights.ADMIN else "an admin, or someone in commands.allowFrom,"
    return f"Only {who} may set the {directive.noun} here. {HOW_TO_BECOME_ADMIN}"


def runtime_needs_admin(model: Model) -> str:
    reason = f"{model.ref} runs its own tools on the bot's host, so only an admin may use it."
    return f"{reason} {HOW_TO_BECOME_ADMIN} /model lists the other models."


def help_text(added: Iterable[ChatCommand]) -> str:
    lines = [
        "Write to me and I answer. Send a directive alone to keep it for this conversation, or put it in a message "
        "to use it once: /think high plan my trip",
        "",
    ]
    lines += [f"/{row.names[0]} {', '.join(row.values) or 'provider/model'}: {row.description}" for row in DIRECTIVES]
    lines += [
        "",
        "Minimal, low, medium and high are about think, think hard, think harder and ultrathink. "
        f"A directive without a value shows what applies and what your model offers; {CLEAR} clears it.",
        "",
    ]
    lines += [f"/{row.names[0]}: {row.description}" for row in COMMANDS if row.description and row is not START]
    lines += [f"/{row.name}: {row.description}" for row in added]
    return "\n".join(lines)


def _options(directive: Directive, settings: Settings) -> str:
    def named(value: str, label: str) -> str:
        return label if label in (value, "on") else f"{value} ({label})"

    return ", ".join((*(named(*option) for option in settings.options(directive)), CLEAR))


def _caveats(directive: Directive, settings: Settings, audience: Audience) -> Iterator[str]:
    """Whatever keeps the setting from acting as its name suggests."""
    model, value, thinking = settings.model, settings.get(directive).value, settings.get(THINKING)
    if directive is MODEL and thinking.asked != thinking.value:
        yield f"The thinking level is {described(THINKING, settings)}."
    if directive in (THINKING, MODEL) and thinking.value == "off" and model.profile.thinks_when_off:
        yield f"{model.ref} cannot stop thinking altogether, so it may still think."
    if directive is THINKING and model.profile.ignores_level:
        yield f"{model.ref} takes no thinking level, so this setting has no effect there."
    if directive in (FAST, MODEL) and settings.get(FAST).value != "off":
        if not model.has_fast_mode:
            yield f"{model.ref} has no fast mode, so this setting has no effect there."
        elif model.fast_mode_note:
            yield model.fast_mode_note
    if directive is REASONING and value != "off":
        if model.profile.ids == ("off",):
            yield f"{model.ref} does not think, so there is nothing to show."
        elif thinking.value == "off" and not model.profile.thinks_when_off:
            yield "Thinking is off, so there is nothing to show until you raise it with /think."
        if value == "stream" and not audience.has_previews:
            yield "This chat has no live previews, so use /reasoning on to see it."
    if directive.adds_bubbles and value != "off" and audience.in_group:
        yield "Everyone in this group will see these bubbles."
