"""Asks Telegram about the bot, without reading its messages."""

from yarl import URL

from adapters.telegram.adapter import PRIVACY_NOTE, identify, parse_root
from adapters.telegram.api import Calls
from bot.core.findings import Examined, Finding

LEFTOVER = (
    "A webhook at {host} gets this bot's messages, and `mullbot run` will take them over. "
    "If another program still needs them, make Mullbot a bot of its own with @BotFather."
)
UNREACHED = (
    "Telegram could not deliver to the webhook ({error}), and messages are waiting. "
    "Check that `mullbot run` is going and that channels.telegram.webhookUrl leads to it."
)


async def examine_telegram(token: str, api_root: str, webhook_url: str | None) -> Examined:
    api = Calls(token, parse_root(api_root))
    try:
        me = await identify(api, token)
        webhook = await api.call("getWebhookInfo")
    finally:
        await api.close()
    findings = [Finding("telegram", "ok", f"The token belongs to @{me.username} (https://t.me/{me.username}).")]
    if me.can_read_all_group_messages:
        findings.append(Finding("telegram privacy", "ok", "Privacy mode is off, so mentions in groups arrive."))
    else:
        findings.append(Finding("telegram privacy", "warning", PRIVACY_NOTE.format(name=me.username)))
    url, error = webhook.get("url"), webhook.get("last_error_message")
    if url and url != webhook_url:
        # The rest of a webhook's address is often a secret.
        findings.append(Finding("telegram webhook", "warning", LEFTOVER.format(host=URL(url).host)))
    elif url and error and webhook.get("pending_update_count"):
        findings.append(Finding("telegram webhook", "warning", UNREACHED.format(error=error)))
    else:
        findings.append(Finding("telegram webhook", "ok", "No other program's webhook is set."))
    return Examined(str(me.id), findings)
