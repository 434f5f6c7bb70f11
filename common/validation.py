"""Argument checks. Each raises `InputError` with the parameter's name and value."""

import re
from collections.abc import Collection

import msgspec

from .errors import InputError


def validate_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise `InputError` unless `value`, of the parameter `name`, is one of `choices`."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}")


def validate_minimum(minimum: float, **arguments: float | None) -> None:
    """Raise `InputError` if a keyword argument is below `minimum` or is NaN. None is accepted."""
    for name, value in arguments.items():
        if value is not None and not value >= minimum:
            raise InputError(f"{name} must be at least {minimum}; got {value!r}")


def parse_settings[T](settings_type: type[T], **fields: object) -> T:
    """Convert `fields` to the msgspec struct `settings_type`. A None field takes its default.

    Raises `InputError` that names the first invalid field and its value.
    """
    values = {name: value for name, value in fields.items() if value is not None}
    try:
        # The hook converts NumPy scalars, and raises AttributeError for other unsupported types.
        builtin_values = msgspec.to_builtins(values, enc_hook=lambda value: value.item())
        return msgspec.convert(builtin_values, settings_type)
    except (msgspec.ValidationError, AttributeError) as error:
        cause, _, field_path = str(error).partition(" - at `$.")
        name = re.split(r"\W", field_path)[0]
        raise InputError(f"{name}={values[name]!r}: {cause}" if name else cause) from None
