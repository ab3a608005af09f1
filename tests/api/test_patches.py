from copy import deepcopy

import pytest

from cranesched.api.patches import PatchError, expect, patched, put, remove

DOCUMENT = {"labels": {"a/b~c": "1"}, "taints": ["x", "y"]}


@pytest.mark.parametrize(
    ("patch", "changed"),
    [
        ([put("2", "labels", "a/b~c")], {"labels": {"a/b~c": "2"}}),
        ([put("z", "taints", "-")], {"taints": ["x", "y", "z"]}),
        ([expect("x", "taints", 0), remove("taints", 0)], {"taints": ["y"]}),
        ({"labels": {"a/b~c": None, "d": "3"}, "taints": []}, {"labels": {"d": "3"}, "taints": []}),
    ],
)
def test_a_patch_changes_a_copy(patch, changed):
    document = deepcopy(DOCUMENT)
    assert patched(document, patch) == DOCUMENT | changed
    assert document == DOCUMENT


@pytest.mark.parametrize(
    "operation",
    [
        put("1", "annotations", "a"),
        put("1", "taints", 2, "key"),
        remove("labels", "absent"),
        remove("annotations", "a"),
        remove("taints", 2),
        expect("y", "taints", 0),
        expect("y", "taints", 2),
    ],
)
def test_a_patch_that_does_not_apply_is_refused(operation):
    with pytest.raises(PatchError):
        patched(DOCUMENT, [operation])
