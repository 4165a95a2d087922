"""Checks the Realtime events on stdin, one on each line, against the OpenAI SDK's own types."""

import json
import sys
from typing import Any

from openai.types.realtime import RealtimeClientEvent, RealtimeServerEvent
from pydantic import BaseModel, TypeAdapter


def unknown_fields(value: object) -> list[str]:
    """The SDK's models keep fields that they don't know, where the service would refuse them."""
    if isinstance(value, list):
        return [name for item in value for name in unknown_fields(item)]
    if isinstance(value, BaseModel):
        return [*(value.model_extra or {}), *unknown_fields(list(vars(value).values()))]
    return []


def main() -> None:
    events: TypeAdapter[Any] = TypeAdapter(RealtimeClientEvent | RealtimeServerEvent)
    for line in sys.stdin:
        if unknown := unknown_fields(events.validate_python(json.loads(line))):
            sys.exit(f"unknown fields {unknown} in {line}")
        print("valid")


if __name__ == "__main__":
    main()
