"""File format readers and writers. `readers.READERS` maps each extension to its reader."""
