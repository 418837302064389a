"""One module a command. Each imports its stage when called, so that `--help` stays quick."""
