"""For a model that is open already."""

from skytile_edge.errors import InputError
from skytile_edge.options import ModelOptions


def check_unchanged(options: ModelOptions) -> None:
    """A model that is open already cannot take other settings."""
    if changed := options.changed(ModelOptions):
        raise InputError(
            f"The model is loaded already, so {', '.join(changed)} cannot be set here. Give that to "
            "`skytile.load`, or give the bundle's path."
        )
