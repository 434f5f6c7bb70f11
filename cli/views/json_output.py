"""The output of any command with --json."""

import json

import msgspec


def show_json(result: object) -> None:
    """Print `result` as one indented JSON document, in ASCII."""
    # The round trip through msgspec converts structs to objects and NaN to null.
    document = msgspec.json.decode(msgspec.json.encode(result, enc_hook=str))
    print(json.dumps(document, indent=2))
