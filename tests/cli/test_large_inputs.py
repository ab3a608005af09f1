"""A large file costs little more memory than its own size, and one past a limit is refused."""

import gzip
import json
import tracemalloc

import pytest
import yaml

from cranesched.api import documents
from cranesched.sources.manifests.manifest_set import ManifestSet
from testkit.builders import node, pod

SNAPSHOT = {"apiVersion": "cranesched.io/v1", "kind": "Snapshot", "takenAt": "2025-01-01T00:00:00Z"}


def as_snapshot(items):
    return SNAPSHOT | {"lists": [{"apiVersion": "v1", "kind": "PodList", "items": items}]}


def as_yaml(*values):
    return yaml.dump_all(json.loads(json.dumps(values)), Dumper=yaml.CSafeDumper, default_flow_style=None)


FORMS = {
    "JSON List": lambda items: json.dumps({"items": items, "kind": "List"}),
    "JSON array": json.dumps,
    "JSON lines": lambda items: "\n".join(map(json.dumps, items)),
    "YAML List": lambda items: as_yaml({"items": items, "kind": "List"}),
    "YAML documents": lambda items: as_yaml(*items),
    "JSON snapshot": lambda items: json.dumps(as_snapshot(items)),
    "YAML snapshot": lambda items: as_yaml(as_snapshot(items)),
}


@pytest.fixture
def small_limits(monkeypatch):
    for name, value in (("_CHUNK_BYTES", 4000), ("MAX_VALUES", 5000), ("MAX_OBJECTS", 3000)):
        monkeypatch.setattr(documents, name, value)


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("form", FORMS)
def test_memory_follows_the_files_size(tmp_path, form):
    unread = {"managedFields": [{"fieldsV1": {f"f:{n}": {".": {}} for n in range(100)}}]}
    path = tmp_path / "export"
    path.write_text(FORMS[form]([pod("first")]))
    ManifestSet().add_path(path)  # Fills the caches.
    size = path.write_text(FORMS[form]([pod(f"p{n}", metadata=unread) for n in range(60)]))
    inventory = ManifestSet()
    tracemalloc.start()
    try:
        inventory.add_path(path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert [manifest.name for manifest in inventory] == [f"p{n}" for n in range(60)]
    assert peak < 6 * size


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("items", "cause"),
    [
        ([{}] * 2000, "more than 1,000 entries that are not Kubernetes objects"),
        ([{"kind": "A"}] * 3001, "more than the limit of 3,000 objects"),
        ([pod(containers=[{}] * 6000)], "more than the limit of 5,000 values"),
    ],
    ids=["empty", "many", "large"],
)
def test_input_past_a_limit_is_refused(cranesched, tmp_path, form, items, cause):
    text = FORMS[form](items)
    (path := tmp_path / "input.gz").write_bytes(gzip.compress(text.encode()))
    for source, name in ((path, path), ("-", "standard input")):
        result = cranesched("simulate", source, stdin=text)
        assert (result.status, result.err.startswith(f"error: {name}: ")) == (2, True)
        assert cause in result.err


@pytest.mark.usefixtures("small_limits")
def test_a_configuration_has_the_limit_on_values_too(cranesched, tmp_path):
    (path := tmp_path / "config.json").write_text(json.dumps({"items": [{}] * 6000}))
    assert "limit of 5,000 values" in cranesched("run", "--config", path).err


@pytest.mark.parametrize("dump", [json.dumps, as_yaml])
def test_a_lists_kind_may_follow_items_that_have_none(simulate, write, tmp_path, dump):
    bare = {key: value for key, value in pod().items() if key not in ("kind", "apiVersion")}
    (path := tmp_path / "pods").write_text(dump({"apiVersion": "v1", "items": [bare], "kind": "PodList"}))
    assert simulate(write(node("a")), path)["nodes"] == {"pod": "a"}


def test_running_out_of_memory_is_one_line(cranesched, write, monkeypatch):
    def exhaust(*_):
        raise MemoryError

    monkeypatch.setattr(ManifestSet, "add_path", exhaust)
    result = cranesched("simulate", write(node("a")))
    assert (result.status, result.err.count("\n"), "out of memory" in result.err) == (2, 1, True)
