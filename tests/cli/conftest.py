import io
import sys
from typing import NamedTuple

import pytest
import yaml

from cranesched.cli.app import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cranesched(monkeypatch, capsys):
    """Runs a command in this process."""

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "argv", ["cranesched", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as stopped:
            main()
        return Result(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    def write_file(*manifests, name="input.yaml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(yaml.safe_dump_all(manifests))
        return path

    return write_file
