import json
from pathlib import Path

import pytest
import yaml

from cranesched.api.crds.manifest import manifest_of
from cranesched.api.errors import InputError
from cranesched.plugins.registry import DEFINITIONS
from testkit.cases.invalid_specs import INVALID_SPECS
from testkit.core import convert
from testkit.policies import group, placement_policy


@pytest.mark.parametrize("folder", ["crds", "charts/cranesched/files/crds"])
def test_the_generated_files_are_current(folder):
    generated = {f"{crd.plural}.{crd.group}.yaml": manifest_of(crd) for crd in DEFINITIONS.values()}
    assert {path.name: path.read_text() for path in Path(folder).iterdir()} == generated, "run make crds"


def _undescribed(schema, path):
    for name, field in schema.get("properties", {}).items():
        if not field.get("description"):
            yield f"{path}.{name}"
        yield from _undescribed(field.get("items", field), f"{path}.{name}")


@pytest.mark.parametrize("crd", DEFINITIONS.values(), ids=lambda crd: crd.kind)
def test_every_field_has_a_description(crd):
    (version,) = yaml.safe_load(manifest_of(crd))["spec"]["versions"]
    assert list(_undescribed(version["schema"]["openAPIV3Schema"], crd.kind)) == []


@pytest.mark.parametrize(
    ("manifest", "message"), INVALID_SPECS, ids=[message for _, message in INVALID_SPECS]
)
def test_a_mistake_is_named(manifest, message):
    with pytest.raises(InputError) as raised:
        convert(manifest)
    assert message in str(raised.value)


def test_a_broken_spec_falls_back_on_the_one_in_its_status():
    good = placement_policy(group("a"))
    broken = placement_policy(group("a", max=-1)) | {"status": {"lastGoodSpec": json.dumps(good["spec"])}}
    assert convert(broken)[1] == convert(good)[1]
