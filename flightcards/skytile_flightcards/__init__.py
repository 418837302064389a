"""Flight cards: the YAML files, and the code that loads, checks and draws them."""
