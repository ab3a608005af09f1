"""Turns a definition into a CustomResourceDefinition."""

from typing import Any

import yaml
from pydantic.json_schema import GenerateJsonSchema

from cranesched.api.crds.base import Block, Definition

_HEADER = "# Generated from cranesched/model/crds by `make crds`.\n"
# A schema cannot refer to itself, so a tree is spelled out this far. The operator checks what is below.
_LEVELS = 4
_ANY_OBJECT = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


class _Generator(GenerateJsonSchema):
    """Without what a structural schema forbids. With no defaults, objects are stored as typed."""

    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def literal_schema(self, schema: Any) -> dict[str, Any]:
        return {"enum": schema["expected"], "type": "string"}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        generated = super().model_schema(schema)
        for key in ("title", "description", "additionalProperties"):
            generated.pop(key, None)
        if rules := schema["cls"].rules:
            generated["x-kubernetes-validations"] = [{"rule": r, "message": m} for m, r in rules.items()]
        return generated


def _schema(block: type[Block], description: str) -> dict[str, Any]:
    root = block.model_json_schema(schema_generator=_Generator)
    shared = root.pop("$defs", {})

    def inlined(part: Any, within: tuple[str, ...] = ()) -> Any:
        if isinstance(part, list):
            return [inlined(item, within) for item in part]
        if not isinstance(part, dict):
            return part
        if name := part.get("$ref", "").rpartition("/")[2]:
            is_spelled_out = within.count(name) < _LEVELS
            part, within = part | (shared[name] if is_spelled_out else _ANY_OBJECT), (*within, name)
        return {key: inlined(value, within) for key, value in part.items() if key != "$ref"}

    return {"description": description, **inlined(root)}


def manifest_of(definition: Definition[Any]) -> str:
    columns = [
        ("Ready", "string", '.status.conditions[?(@.type=="Ready")].status'),
        *definition.columns,
        ("Age", "date", ".metadata.creationTimestamp"),
    ]
    schema = {
        "type": "object",
        "description": definition.description,
        "required": ["spec"],
        "properties": {
            "spec": _schema(definition.spec, "What is wanted."),
            "status": _schema(definition.status, "Written by cranesched."),
        },
    }
    names = {"kind": definition.kind, "plural": definition.plural, "singular": definition.kind.lower()}
    version = {
        "name": definition.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            dict(zip(("name", "type", "jsonPath"), c, strict=True)) for c in columns
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    is_reserved = definition.group.endswith(".k8s.io")
    approval = {
        "annotations": {"api-approved.kubernetes.io": "unapproved, for compatibility with existing manifests"}
    }
    manifest = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{definition.plural}.{definition.group}", **(approval if is_reserved else {})},
        "spec": {
            "group": definition.group,
            "names": names | ({"shortNames": list(definition.short_names)} if definition.short_names else {}),
            "scope": "Namespaced" if definition.namespaced else "Cluster",
            "versions": [version],
        },
    }
    return _HEADER + yaml.safe_dump(manifest, sort_keys=False, width=110)
