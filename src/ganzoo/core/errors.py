"""The one exception that commands print without a traceback, and the wording of its usual case."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """Something that the user can fix. The message names the cause and the fix."""


def out_of_memory(error: BaseException) -> bool:
    """torch has an exception for a GPU's memory, and only a message for the host's."""
    named = type(error).__name__ == "OutOfMemoryError" or isinstance(error, MemoryError)
    worded = re.search("out of memory|allocate memory|not enough memory", str(error))
    return named or (isinstance(error, RuntimeError) and worded is not None)


def nearest(value: object, names: Iterable[str]) -> str | None:
    """The name that `value` may be a slip for."""
    folded = {name.casefold(): name for name in names}
    return next((folded[near] for near in get_close_matches(str(value).casefold(), folded, n=1)), None)


def suggestion(value: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest of `choices`, or all of them when none is near."""
    names = [str(choice) for choice in choices]
    if near := nearest(value, names):
        return f"Did you mean {near}?"
    return f"Choose from: {', '.join(names[:30])}{', …' if len(names) > 30 else ''}."


def check_choice(key: str, value: object, choices: Iterable[object]) -> None:
    allowed = list(choices)
    if value not in allowed:
        raise UserError(f"{key}={value} is not known. {suggestion(value, allowed)}")


def first_line(error: BaseException, most: int) -> str:
    """Of a library's error, cut to `most` characters, to quote in one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:most]
