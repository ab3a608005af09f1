"""`python -m cranesched.api.crds FOLDER...` writes every CustomResourceDefinition into each folder."""

import sys
from pathlib import Path

from cranesched.api.crds.manifest import manifest_of
from cranesched.api.kinds import DEFINITIONS

for folder in map(Path, sys.argv[1:]):
    folder.mkdir(parents=True, exist_ok=True)
    for definition in DEFINITIONS.values():
        (folder / f"{definition.plural}.{definition.group}.yaml").write_text(manifest_of(definition))
