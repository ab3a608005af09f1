"""Collects the objects in a set of files, typed and in order."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from cranesched.model import documents, typed, wire
from cranesched.model.errors import InputError, quote
from cranesched.model.errors import blaming as blaming
from cranesched.model.manifests import schema

_SUFFIXES = (".yaml", ".yml", ".json")
_SPELLINGS = {kind.lower(): kind for kind in schema.KINDS}


@dataclass(frozen=True, slots=True)
class Manifest:
    source: str
    kind: str
    api_version: str
    body: Any

    @property
    def namespace(self) -> str:
        return str(self.body.metadata.namespace)

    @property
    def name(self) -> str:
        return str(self.body.metadata.name)

    def __str__(self) -> str:
        return f"{self.source}: {self.kind} {self.name}"


class _Header(wire.Wire):
    kind: str = ""
    api_version: str = ""


class _Naming(wire.Wire):
    name: str = ""
    generate_name: str = ""


class Inventory:
    def __init__(self) -> None:
        self._manifests: dict[tuple[str, str, str], Manifest] = {}
        self.ignored: Counter[str] = Counter()
        self.empty_sources: list[str] = []

    def __iter__(self) -> Iterator[Manifest]:
        return iter(self._manifests.values())

    def of_kind(self, kind: str) -> list[Manifest]:
        return [manifest for manifest in self if manifest.kind == kind]

    def add_path(self, path: Path) -> None:
        files = [path]
        if path.is_dir():
            files = sorted(
                file
                for file in path.rglob("*")
                if file.suffix.lower() in _SUFFIXES
                and not file.is_dir()
                and not any(part.startswith(".") for part in file.relative_to(path).parts)
            )
            if not files:
                raise InputError(f"{path}: holds no {', '.join(_SUFFIXES)} file")
        for file in files:
            self.add_documents(documents.read_file(file), source=str(file))

    def add_documents(self, found: list[Any], *, source: str) -> None:
        if not found:
            self.empty_sources.append(source)
        with blaming(source):
            for number, document in enumerate(found, 1):
                self._add(document, source, f"document {number}", _Header())

    def _add(self, document: Any, source: str, place: str, implied: _Header) -> None:
        if isinstance(document, list):
            for index, item in enumerate(document):
                if item is not None:
                    self._add(item, source, f"{place}, item {index + 1}", implied)
            return
        with blaming(place):
            header = typed.read(_Header, document)
            kind, api_version = (
                (header.kind or implied.kind).strip(),
                header.api_version or implied.api_version,
            )
            if not kind:
                raise InputError("kind is required")
            if not (kind.isascii() and kind.isalnum()):
                raise InputError(f"kind: must hold only ASCII letters and digits, not {quote(kind)}")
            if kind not in schema.KINDS and kind.lower() in _SPELLINGS:
                raise InputError(f"kind: {quote(kind)} is unknown; did you mean {_SPELLINGS[kind.lower()]}?")
        group = api_version.rpartition("/")[0]
        if kind.endswith("List") and "items" in document:
            self._add(document["items"] or [], source, place, _Header(kind.removesuffix("List"), api_version))
        # Another project's Job or Service is not Kubernetes' own. Built-in groups in use have no dot.
        elif kind in schema.KINDS and (
            group == schema.KINDS[kind][0] or "." not in group or (kind, group) in schema.CUSTOM
        ):
            self._add_object(document, _Header(kind, api_version), source, place)
        else:
            self.ignored[f"{kind}.{group}" if kind in schema.KINDS else kind] += 1

    def _add_object(self, document: dict[str, Any], header: _Header, source: str, place: str) -> None:
        kind = header.kind
        with blaming(f"{place} ({kind})"):
            naming = typed.read(_Naming, document.get("metadata") or {}, path="metadata")
            if not naming.name and not naming.generate_name:
                raise InputError("metadata.name is required")
        name = naming.name or f"{naming.generate_name}{len(self._manifests)}"
        with blaming(f"{kind} {name}"):
            body = typed.read(schema.KINDS[kind][1], document)
            namespace = "" if kind in schema.CLUSTER_SCOPED else body.metadata.namespace or "default"
            body = replace(body, metadata=replace(body.metadata, name=name, namespace=namespace))
            earlier = self._manifests.setdefault(
                (kind, namespace, name), Manifest(source, kind, header.api_version, body)
            )
            if earlier.body != body:
                raise InputError(f"differs from the {kind} of the same name in {earlier.source}")
