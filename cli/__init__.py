"""The command line: it parses options, calls `metaloom.api` and prints the result."""
