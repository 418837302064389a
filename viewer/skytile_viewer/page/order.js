// The orders of the gallery. Each key is a list, and the lower comes first.

const GREY = 12;

const KEYS = {
  score: () => () => [],
  /** The vivid ones by hue, from red; then the greys, from white. */
  colour: (objects, colours) => (object) => {
    const [light, a, b] = colours[object.id] ?? [-1, 0, 0];
    return Math.hypot(a, b) > GREY ? [0, (Math.atan2(b, a) + 2 * Math.PI) % (2 * Math.PI)] : [1, -light];
  },
  /** Along a Z curve, so that neighbours on the ground are mostly neighbours in the list. */
  place(objects) {
    const placed = objects.filter((each) => each.lat != null);
    const [south, west] = ["lat", "lon"].map((axis) => placed.reduce((least, each) => Math.min(least, each[axis]), Infinity));
    return ({ lat, lon }) => {
      if (lat == null) return [1];
      const [row, column] = [lat - south, (lon - west) * Math.cos((south * Math.PI) / 180)].map((degrees) => degrees * 1e5);
      return [0, ...Array.from({ length: 20 }, (_, at) => 2 * ((row >> (19 - at)) & 1) + ((column >> (19 - at)) & 1))];
    };
  },
};

/** Those that were seen briefly come last, and equals go by score. */
export function ordered(objects, by, colours) {
  const keyOf = KEYS[by](objects, colours);
  const keyed = objects.map((object) => [[!object.given.confirmed, ...keyOf(object), -object.score], object]);
  const compare = (ours, theirs) => {
    const at = ours.findIndex((value, index) => value !== theirs[index]);
    return at < 0 ? 0 : ours[at] - theirs[at];
  };
  return keyed.sort(([ours], [theirs]) => compare(ours, theirs)).map(([, object]) => object);
}
