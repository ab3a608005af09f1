"""`python -m cranesched.model.crds FOLDER...` writes every CustomResourceDefinition into each folder."""

import sys
from pathlib import Path

from cranesched.model.crds.manifest import manifest_of
from cranesched.model.kinds import DEFINITIONS

for folder in map(Path, sys.argv[1:]):
    folder.mkdir(parents=True, exist_ok=True)
    for definition in DEFINITIONS.values():
        (folder / f"{definition.plural}.{definition.group}.yaml").write_text(manifest_of(definition))
