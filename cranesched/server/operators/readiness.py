"""The part of a status that follows from the object alone."""

import json
from collections.abc import Mapping
from typing import Any

from cranesched.api.crds.base import Definition
from cranesched.api.errors import InputError


def readiness(definition: Definition[Any], body: Mapping[str, Any], now: str) -> dict[str, Any]:
    status, generation = body.get("status") or {}, body["metadata"].get("generation", 0)
    fields: dict[str, Any] = {"observedGeneration": generation}
    try:
        definition.read_spec(body.get("spec"))
        fields["lastGoodSpec"] = json.dumps(body.get("spec") or {}, sort_keys=True, separators=(",", ":"))
        ready = {"status": "True", "reason": "Accepted", "message": "The spec is in force."}
    except InputError as error:
        effect = "The last good spec stays in force." if status.get("lastGoodSpec") else "It has no effect."
        ready = {"status": "False", "reason": "Invalid", "message": f"{error}. {effect}"}
    conditions = status.get("conditions") or []
    shown: Mapping[str, Any] = next((c for c in conditions if c.get("type") == "Ready"), {})
    since = shown.get("lastTransitionTime", now) if shown.get("status") == ready["status"] else now
    condition = {"type": "Ready", **ready, "observedGeneration": generation, "lastTransitionTime": since}
    return fields | {"conditions": [condition, *(c for c in conditions if c is not shown)]}
