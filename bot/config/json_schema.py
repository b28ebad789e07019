"""Prints the file's JSON Schema: `python -m bot.config.json_schema > docs/config.schema.json`."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from bot.config.schema import Config


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(schema_generator=_Generator)
    return {"$schema": _Generator.schema_dialect, **schema, "title": "Mullbot's configuration"}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
