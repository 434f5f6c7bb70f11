"""The parsers of the commands: options, defaults and examples."""

from .options import Options
from .parser import COMMAND_SYNTAX, build_parser

__all__ = ["COMMAND_SYNTAX", "Options", "build_parser"]
