"""Code shared by every other layer: data, file formats, configuration, messages and errors."""
