from pathlib import Path

import yaml
from typer.testing import CliRunner

from cranesched.cli.app import app


def test_it_prints_the_crds_that_are_shipped():
    result = CliRunner().invoke(app, ["crds"])
    printed = {crd["metadata"]["name"]: crd for crd in yaml.safe_load_all(result.stdout)}
    assert printed == {path.stem: yaml.safe_load(path.read_text()) for path in Path("crds").iterdir()}
