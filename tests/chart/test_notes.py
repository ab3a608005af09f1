import pytest

from testkit.helm import CHART, helm


def notes(**values):
    output = helm("install", "cranesched", CHART, "--dry-run=client", values=values).stdout
    return output.partition("\nNOTES:\n")[2]


def test_an_install_with_no_image_says_how_to_build_one():
    assert "no image of cranesched is published" in notes()
    assert "make image" in notes()


def test_an_install_with_an_image_has_no_warning():
    assert notes(image={"repository": "ours"}).startswith("cranesched schedules the pods")


@pytest.mark.parametrize(("packing", "is_noted"), [(False, True), (None, False), (True, False)])
def test_it_says_how_to_turn_packing_on_if_it_is_off(packing, is_noted):
    assert ("--set gpu.packing=null" in notes(gpu={"packing": packing})) == is_noted
