"""Which of the model's classes is which of the labels'."""

from collections.abc import Sequence

from skytile_edge.errors import InputError
from skytile_edge.phrases import some
from skytile_scoring.masks.vocabulary import VOID, Merge, Vocabulary, plain


def class_tables(
    theirs: Vocabulary, ours: Vocabulary, merge: Merge | None, ignore: Sequence[str], warnings: list[str]
) -> tuple[list[str], list[int], list[int]]:
    """The classes that are scored, and each side's way into them."""
    if not ours.has_names or not theirs.has_names:
        if theirs.has_names and len(ours.names) != len(theirs.names):
            raise InputError(
                f"The model has {len(ours.names)} classes with no names, and the labels have "
                f"{len(theirs.names)}. Name the model's with --predicted-vocabulary."
            )
        ours = theirs
    if merge:
        names, of_truth, of_predicted = merge.names, merge.table(theirs), merge.table(ours)
    else:
        index_of = {spelling: index for index, each in enumerate(theirs.spellings) for spelling in each}
        names, of_truth = theirs.names, list(range(len(theirs.names)))
        of_predicted = ours.indices_in(index_of)
        if set(of_predicted) == {VOID}:
            raise InputError(
                f"The model's classes ({some(ours.names, 6)}) and the labels' ({some(names, 6)}) share no "
                "name. Give --merge-classes, or --predicted-vocabulary."
            )
        if strangers := [name for name, index in zip(ours.names, of_predicted, strict=True) if index == VOID]:
            warnings.append(
                f"The labels have no {some(strangers, 6)}, so those count as wrong. See --merge-classes."
            )
    if unknown := [name for name in ignore if plain(name) not in map(plain, names)]:
        raise InputError(f"--ignore names {unknown[0]!r}, and the classes are: {some(names, 30)}.")
    kept = [i for i, name in enumerate(names) if i in of_truth and plain(name) not in map(plain, ignore)]
    if not kept:
        raise InputError("--ignore leaves no class to score.")
    position = {index: place for place, index in enumerate(kept)}
    return (
        [names[i] for i in kept],
        [position.get(i, VOID) for i in of_truth],
        [position.get(i, VOID) for i in of_predicted],
    )
