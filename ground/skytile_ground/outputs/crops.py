"""Each object's best view, cut from its frame."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from skytile_edge.formats.predictions import Predictions
from skytile_edge.sinks.finds import crop_jpeg
from skytile_ground.alignment.features import Images
from skytile_ground.objects.summary import TrackedObject


def crops(run: Predictions, objects: Iterable[TrackedObject], images: Images) -> Iterator[tuple[int, bytes]]:
    """Ids and JPEGs. An image of another size than the log's is not that frame."""
    in_frame, sizes = defaultdict(list), dict(zip(run.frames, run.sizes.tolist(), strict=True))
    for each in objects:
        in_frame[each.frame].append(each)
    for name, image in images(list(in_frame)) if in_frame else ():
        for each in in_frame[name] if [*image.shape[1::-1]] == sizes[name] else ():
            if jpeg := crop_jpeg(image, each.box):
                yield each.id, jpeg
