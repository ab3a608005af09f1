import pytest

from cranesched.model.documents import parse
from cranesched.model.errors import InputError

EXPECTED = [{"a": "1.10", "b": ["no"]}, {"c": None}]
CLEAN = "a: 1.10\nb:\n- no\n---\nc:\n"


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n# nothing\n---\n{CLEAN}---\n...\n".encode(),
        b'{"a": 1.10, "b": ["no"]}\n{"c": null}',
        b'{"a": 1.10, "b": ["no",],}\n---\n{"c": null}',
        b"<<: {a: 2, b: [no]}\na: 1.10\n---\nc: ~",
    ],
)
def test_every_spelling_gives_the_same_documents(data):
    assert parse(data, source="f") == EXPECTED


def _billion_laughs():
    lines = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 10)}]" for n in range(1, 10)]
    return "\n".join(["l0: &l0 x", *lines]).encode()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a: 1\n b: 2", "f: line 2: invalid YAML"),
        (b"kind: A\nkind: B", "f: line 2: the key 'kind' is given twice"),
        (b'{"a": 1, "a": 2}', "f: the key 'a' is given twice"),
        (b"a: *b", "f: line 1: the alias"),
        (b"a: {{ .Values.a }}", "template"),
        (b"a: 1\nb: caf\xe9", "f: line 2: not UTF-8"),
        pytest.param(b"- " * 100_000, "nested more than 200", id="deep YAML"),
        pytest.param(b"[" * 100_000, "nest", id="deep flow YAML"),
        pytest.param(b'{"a":' * 100_000, "nested more than 200", id="deep JSON"),
        pytest.param(_billion_laughs(), "aliases expand to more than", id="aliases"),
    ],
)
def test_bad_text_is_refused_with_its_place(data, message):
    with pytest.raises(InputError, match=message):
        parse(data, source="f")
