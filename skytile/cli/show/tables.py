"""Prints the tables that the report shows too."""

from skytile.cli.console import say, show_table
from skytile_scoring.tables import Table


def show_tables(*tables: Table | None) -> None:
    """Those that there are, with a blank line after each."""
    for header, *rows in filter(None, tables):
        show_table(header, rows)
        say("")
