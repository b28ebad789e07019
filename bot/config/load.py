"""Loads the configuration: the file, `.env` and the environment."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bot.config.schema import Config, Setup
from bot.config.secrets import find_secrets
from bot.config.source import read_config, read_environment, substituted
from bot.core.errors import SetupError


def load_setup(path: Path | None) -> Setup:
    env = read_environment(Path.cwd())
    from platformdirs import user_data_path

    home = Path(env.get("MULLBOT_HOME") or user_data_path("mullbot")).expanduser().absolute()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    env = read_environment(Path.cwd(), home)
    file = (path or home / "mullbot.json5").expanduser().absolute()
    data: dict[str, Any] = substituted(read_config(file), env) if path or file.exists() else {}
    channels = data.setdefault("channels", {})
    for name, key in (("telegram", "botToken"), ("discord", "token")):
        if token := env.get(f"{name.upper()}_BOT_TOKEN"):
            channels.setdefault(name, {}).setdefault(key, token)
        if channels.get(name, {}).get("enabled") is False:
            del channels[name]
    if env.get("REDIS_URL"):
        data.setdefault("state", {}).setdefault("redisUrl", env["REDIS_URL"])
    agents = data.setdefault("agents", {})
    entries = agents.setdefault("entries", {})
    entries |= {entry.pop("id"): entry for entry in agents.pop("list", ())}
    entries |= {} if entries else {"main": {}}
    for agent, entry in entries.items():
        folder = entry.get("workspace") or agents.get("defaults", {}).get("workspace") or home / "workspaces" / agent
        entry["workspace"] = file.parent / Path(folder).expanduser()
    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        raise SetupError("\n".join(f"{fault['loc']}: {fault['msg']}" for fault in error.errors())) from None
    return Setup(config, home, env, find_secrets(config, env))
