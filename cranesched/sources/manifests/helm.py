"""Removes what Helm prints around a chart's manifests."""

import json
import re

from cranesched.api.errors import InputError

# From `helm template` of a chart in a registry, and from `helm upgrade`.
_PROGRESS = re.compile(r'^(Pulled: \S+|Digest: \S+|Release "[^"\n]*" .*?)\r?$', re.MULTILINE)
# The report of `helm install --dry-run` and `helm get all`.
_REPORT = re.compile(r"\s*NAME: ")
_SECTION = re.compile(r"^(HOOKS|MANIFEST|NOTES):\r?$", re.MULTILINE)
_NAMESPACE = re.compile(r"^NAMESPACE: (\S+)", re.MULTILINE)
_START = re.compile(r'\s*(Pulled: |Release "|NAME: )')


def manifests_in(data: bytes) -> tuple[bytes, str]:
    """The manifests, on their original lines, and the release's namespace or "". Other data are unchanged."""
    encoding = json.detect_encoding(data)
    if not _START.match(data[:200].decode(encoding, "replace")):
        return data, ""
    text = _PROGRESS.sub("", data.decode(encoding, "replace"))
    if not _REPORT.match(text):
        return text.encode(), ""
    header, *sections = _SECTION.split(text)
    if "MANIFEST" not in sections[::2]:
        raise InputError(
            "is Helm's report of a release, with no manifests; use `helm template` or `helm get manifest`"
        )
    kept = ["\n" * header.count("\n")]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "NOTES":
            break
        kept.append(body)
    namespace = _NAMESPACE.search(header)
    return "".join(kept).encode(), namespace[1] if namespace else ""
