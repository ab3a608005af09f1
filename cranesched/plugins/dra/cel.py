"""Runs a CEL selector on a device."""

import re
from collections.abc import Hashable
from functools import cache, lru_cache
from typing import Any

from cranesched.api.dra.devices import Device, Trait
from cranesched.api.errors import InputError
from cranesched.plugins.dra.cel_values import FUNCTIONS, value_of

# The runtime's own limit on the iterations of one evaluation.
MAX_ITERATIONS = 10_000
_EXTENSIONS = ("bindings", "optional", "strings", "sets", "two-var-comprehensions")

_DOMAIN = r"""["']([A-Za-z0-9.-]+)["']"""
# Every mention of the variable, with what it reads if that is one field and nothing more.
_READ = re.compile(
    rf"\bdevice\b(?:(\.driver\b)|\.(attributes|capacity)\[{_DOMAIN}\]\.\??([A-Za-z_]\w*)\b(?!\s*[(/]))?"
)
_INDEXED = re.compile(rf"[\w)]\[\s*\??\s*{_DOMAIN}\s*\]")
_TESTED = re.compile(rf"{_DOMAIN}\s*in\s+device\b")
_NESTING = re.compile(r"(\.\s*(?:all|exists|exists_one|existsOne|map|filter|transform\w+)\s*\()|[()]")
# Otherwise a list is no longer than what is written out.
_MAKES_LISTS = re.compile(r"\bsplit\b|\+")
_STATUS_CODE = re.compile(r"^[A-Z_]+: (ERROR: <input>:)?| \[[A-Z_]+\]$")


class Program:
    """A compiled CEL selector, with an estimate of its cost."""

    def __init__(self, expression: str) -> None:
        self.expression = expression
        self.steps = _estimated_steps(expression)
        # Why it does not compile.
        self.compile_error: str | None = None
        try:
            self._compiled = _environment().compile(expression)
        except RuntimeError as error:
            self.compile_error = _plain(str(error))
        # Kubernetes gives an empty map for any unknown domain. Here those that are named get one.
        self._domains = set(_INDEXED.findall(expression)) - set(_TESTED.findall(expression))
        reads = _READ.findall(expression)
        self._fields: list[tuple[bool, str]] | None = None
        if all(driver or name for driver, _, _, name in reads):
            self._fields = [(of == "capacity", f"{domain}/{name}") for _, of, domain, name in reads if name]

    def inputs(self, device: Device) -> Hashable:
        """All that the result depends on, so that devices that differ only in a serial number share it."""
        if self._fields is None:
            return device.id.driver, tuple(device.attributes.items()), tuple(device.capacity.items())
        return device.id.driver, *[
            (device.capacity if is_capacity else device.attributes).get(name)
            for is_capacity, name in self._fields
        ]

    def run(self, device: Device) -> bool | str:
        """The result, or an error message."""
        try:
            value = {
                "driver": device.id.driver,
                "attributes": self._by_domain(device.attributes, is_capacity=False),
                "capacity": self._by_domain(device.capacity, is_capacity=True),
            }
            result = self._compiled.eval(data={"device": value})
            kind = result.type().name()
        except (InputError, RuntimeError) as error:
            is_long = "Iteration budget" in str(error)
            return f"it runs for more than {MAX_ITERATIONS} iterations" if is_long else _plain(str(error))
        if kind == "BOOL":
            return bool(result.value())
        return _plain(result.value()) if kind == "ERROR" else f"the result is {kind.lower()}, not bool"

    def _by_domain(self, traits: dict[str, Trait], *, is_capacity: bool) -> dict[str, dict[str, Any]]:
        domains: dict[str, dict[str, Any]] = {domain: {} for domain in self._domains}
        for qualified, trait in traits.items():
            if self._fields is None or (is_capacity, qualified) in self._fields:
                domain, _, name = qualified.partition("/")
                domains.setdefault(domain, {})[name] = value_of(trait)
        return domains


@lru_cache(maxsize=512)
def program(expression: str) -> Program:
    return Program(expression)


@cache
def _environment() -> Any:
    # Imported here, so that a cluster without claims never loads it.
    from cel_expr_python import cel

    overloads: dict[str, list[Any]] = {}
    for number, (name, parameters, result, code) in enumerate(FUNCTIONS):
        types = [getattr(cel.Type, parameter) for parameter in parameters.split()]
        overloads.setdefault(name.removeprefix("."), []).append(
            cel.Overload(f"dra{number}", getattr(cel.Type, result), types, name.startswith("."), code)
        )
    return cel.NewEnv(
        config=cel.NewEnvConfigFromYaml("extensions:\n" + "".join(f"- name: {e}\n" for e in _EXTENSIONS)),
        variables={"device": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)},
        functions=[cel.FunctionDecl(name, found) for name, found in overloads.items()],
    )


def _estimated_steps(expression: str) -> int:
    """The runtime does not say what an evaluation cost, so this goes by length and by how deep loops nest."""
    opened: list[bool] = []
    depth = 0
    for token in _NESTING.finditer(expression):
        if token[0] == ")":
            del opened[-1:]
        else:
            opened.append(bool(token[1]))
            depth = max(depth, sum(opened))
    per_loop = max(8, expression.count(",") // max(depth, 1))
    if _MAKES_LISTS.search(expression):
        per_loop = MAX_ITERATIONS
    iterations: int = min(per_loop**depth, MAX_ITERATIONS)
    return 50 + len(expression) * iterations // 40


def _plain(message: str) -> str:
    return _STATUS_CODE.sub("", message.partition("\n")[0])[:200]
