"""The base of every configuration block, and the one-line messages for what is wrong in one."""

import re
from typing import Annotated, Any, TypeVar, get_args

from annotated_types import Ge, Le
from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo

from cranesched.api.errors import InputError, quote

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_DURATION_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h)")
# Go counts nanoseconds in 64 bits.
_MAX_DURATION_S = 2**63 / 1e9


def parse_duration_s(text: Any) -> float:
    """A duration as Go writes it."""
    if text == "0":
        return 0.0
    if not isinstance(text, str) or not text or len(text) > 64 or _DURATION_PART.sub("", text):
        raise ValueError(f"must be a duration with a unit, such as 15s or 1m30s, not {quote(text)}")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(text))
    if seconds > _MAX_DURATION_S:
        raise ValueError(f"must be at most {_MAX_DURATION_S // 3600:.0f}h, not {quote(text)}")
    return seconds


def format_duration(seconds: float) -> str:
    return f"{seconds:.9f}".rstrip("0").rstrip(".") + "s"


Duration = Annotated[float, BeforeValidator(parse_duration_s), PlainSerializer(format_duration)]


class Settings(BaseModel):
    """The base of every block of the configuration file."""

    # Validators are built on first use, so that start-up pays only for the blocks in the file.
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {
            key: [item for item in value if item is not None] if isinstance(value, list) else value
            for key, value in data.items()
            if value is not None
        }


_Block = TypeVar("_Block", bound=Settings)


def read_settings(block: type[_Block], data: Any, *, path: str = "") -> _Block:
    try:
        return block.model_validate(data)
    except ValidationError as failure:
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error["loc"])
    where = (path + steps).removeprefix(".")
    problem = _problem(block, error)
    raise InputError(f"{where}: {problem}" if where else problem)


def _problem(block: type[Settings], error: Any) -> str:
    siblings = _fields_at(block, error["loc"][:-1])
    given = quote(error["input"])
    match error["type"]:
        case "extra_forbidden":
            return f"unknown field; allowed: {', '.join(siblings) or 'none'}"
        case "missing":
            return "is required"
        case "value_error":
            return str(error["ctx"]["error"])
        case "model_type" | "dict_type":
            return f"must be a mapping, not {given}"
        case "tuple_type":
            return f"must be a list, not {given}"
        case "too_short" | "string_too_short":
            return "must not be empty"
        case "too_long":
            return f"must have at most {error['ctx']['max_length']} entries"
        case "string_pattern_mismatch":
            return f"{given} is not a valid label value"
        case "int_parsing" | "int_type":
            return f"must be a whole number, not {given}"
        case "greater_than_equal" | "less_than_equal":
            # The error has only the bound that was crossed, and an item of a list has no field.
            limits = field.metadata if (field := siblings.get(error["loc"][-1])) else ()
            low = next((limit.ge for limit in limits if isinstance(limit, Ge)), error["ctx"].get("ge"))
            high = next((limit.le for limit in limits if isinstance(limit, Le)), error["ctx"].get("le"))
            if low is None:
                return f"must be at most {high}, not {given}"
            return f"must be {f'at least {low}' if high is None else f'in {low}..{high}'}, not {given}"
    return f"{error['msg'].replace('Input should', 'must')}, not {given}"


def _fields_at(block: type[Settings], location: tuple[str | int, ...]) -> dict[str, FieldInfo]:
    fields = {field.alias or name: field for name, field in block.model_fields.items()}
    names = [step for step in location if isinstance(step, str)]
    if not names:
        return fields
    annotation = fields[names[0]].annotation if names[0] in fields else None
    for option in (annotation, *get_args(annotation)):
        if isinstance(option, type) and issubclass(option, Settings):
            return _fields_at(option, tuple(names[1:]))
    return {}
