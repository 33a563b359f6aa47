"""The `arena` command: its flags and its output, translated to and from the SDK."""
