class CardError(ValueError):
    """A card, a stick log or a gains file cannot be used. The message names the file, the place and the fix."""
