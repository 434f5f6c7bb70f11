"""Text formatting that several layers use in messages."""

import re


def escape_control_characters(value: object) -> str:
    """Return `value` as text in which no character can move the cursor or retitle the window."""
    text = escape_surrogates(value)
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def escape_surrogates(value: object) -> str:
    r"""Return `value` as text that UTF-8 can encode, with `\xe9` for a file name's invalid byte."""
    text = re.sub(r"[\udc80-\udcff]", lambda match: f"\\x{ord(match[0]) & 0xFF:x}", str(value))
    return text.encode(errors="backslashreplace").decode()


def format_count(count: int, noun: str) -> str:
    """Format `count` with `noun` in the singular or plural: "1 class", "1,200 rows"."""
    plural_suffix = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural_suffix}"


def format_estimate_caveats(estimated_score_count: int) -> list[str]:
    """Return the caveat about scores that racing estimated, or an empty list if there are none."""
    if not estimated_score_count:
        return []
    count_text = format_count(estimated_score_count, "estimated score")
    return [f"Dropping clear losers left {count_text}; collect --whole-labels runs the rest."]
