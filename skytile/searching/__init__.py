"""`search`: joins a card to runs, their counts, and the files that a crew hands over."""
