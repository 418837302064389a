class CardError(ValueError):
    """A card, a stick log or a gains file cannot be used. The message gives the file, place and fix."""
