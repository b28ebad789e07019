"""The two facts about guilds that a message does not carry: a thread's parent, and which role is the bot's own."""

import logging

from adapters.discord.rest import Json, Rest
from adapters.discord.shard import Handlers
from bot.core.errors import PlatformError
from bot.core.messages import Room

log = logging.getLogger(__name__)

THREAD_TYPES = (10, 11, 12)


class Guilds:
    def __init__(self, rest: Rest, bot_id: str) -> None:
        self._rest, self._bot_id = rest, bot_id
        self._parents: dict[str, str] = {}  # empty for a channel that is not a thread
        self.own_roles: dict[str, str] = {}

    @property
    def handlers(self) -> Handlers:
        return {
            **dict.fromkeys(("CHANNEL_CREATE", "THREAD_CREATE", "THREAD_UPDATE"), self.learn_channel),
            **dict.fromkeys(("CHANNEL_DELETE", "THREAD_DELETE"), self._forget_channel),
            "THREAD_LIST_SYNC": self._learn_channels,
            "GUILD_ROLE_CREATE": lambda event: self._learn_role(event["guild_id"], event["role"]),
        }

    def learn_guild(self, guild: Json) -> None:
        self._learn_channels(guild)
        for role in guild.get("roles", ()):
            self._learn_role(guild["id"], role)

    def learn_channel(self, channel: Json) -> None:
        # The parent of any other channel is its category.
        self._parents[channel["id"]] = channel.get("parent_id") or "" if channel["type"] in THREAD_TYPES else ""

    async def room(self, guild: str, channel: str) -> Room | None:
        """None in a direct chat. Waits only for a channel that the gateway has not described."""
        if not guild:
            return None
        if channel not in self._parents:
            self.learn_channel(await self._rest.call_patiently("GET", f"/channels/{channel}", tries=8))
        parent = self._parents[channel]
        return Room(f"channel:{channel}", guild, (channel, parent) if parent else (channel,))

    async def member(self, guild: str, user: str) -> Json:
        try:
            return dict(await self._rest.call_patiently("GET", f"/guilds/{guild}/members/{user}", tries=3))
        except PlatformError as error:
            log.debug("The roles of Discord user %s are unknown. %s", user, error)
            return {}

    def _learn_channels(self, holder: Json) -> None:
        for channel in (*holder.get("channels", ()), *holder.get("threads", ())):
            self.learn_channel(channel)

    def _forget_channel(self, channel: Json) -> None:
        self._parents.pop(channel["id"], None)

    def _learn_role(self, guild: str, role: Json) -> None:
        if (role.get("tags") or {}).get("bot_id") == self._bot_id:
            self.own_roles[guild] = role["id"]
