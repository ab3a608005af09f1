"""`python -m cranesched.plugins FOLDER...` writes every CustomResourceDefinition into each folder."""

import sys
from pathlib import Path

from cranesched.plugins.registry import crd_manifests

for folder in map(Path, sys.argv[1:]):
    folder.mkdir(parents=True, exist_ok=True)
    for name, manifest in crd_manifests().items():
        (folder / f"{name}.yaml").write_text(manifest)
