import { byId, classColour, classRgb, clock, counted, element, loadImage, tell } from "./dom.js";
import { numberOf } from "./gallery.js";
import { remember } from "./memory.js";
import { Captions, Surface, distance, nearest, stroke, trace } from "./surface.js";

export const FALSE = "#ff4d4d";
export const MISSED = "#ffb300";
const ROOMY_PX = 600;
const MOST_NAMED = 12;
const CLOSE_PX = 56;

/** A frame with its boxes, mask and labels. */
export class Picture extends Surface {
  frame = null;
  chosenId = null;
  /** Gives the object that has an id, as it is reviewed. */
  objectOf = () => undefined;
  onChoose = () => {};
  #image = null;
  #mask = null;
  #tint = null;

  constructor(filters) {
    super("picture", 40);
    this.filters = filters;
    const before = remember("zoom", () => this.isMoved && [this.middle, this.scale]);
    if (before) this.lookAt(...before);
    filters.addEventListener("change", () => this.refresh());
  }

  async show(frame) {
    const [image, mask] = await Promise.all([frame.picture, frame.mask].map((src) => src && loadImage(src)));
    [this.frame, this.#image, this.#mask] = [frame, image, mask];
    this.bounds = [0, 0, ...(frame.size ?? [4, 3])];
    tell("picture-note", frame.problem);
    this.refresh();
  }

  refresh() {
    if (!this.frame) return;
    this.#tint = this.#mask && tinted(this.#mask, this.filters.hidden);
    byId("caption").textContent = this.#caption();
    this.draw();
  }

  /** So that the box takes a tenth of the view, and more on a phone. */
  closeIn([x1, y1, x2, y2]) {
    const scale = Math.max(Math.min(...this.size) / 10, CLOSE_PX) / Math.max(x2 - x1, y2 - y1, 8);
    this.lookAt([(x1 + x2) / 2, (y1 + y2) / 2], Math.max(scale, this.fittingScale));
  }

  /** Whether all of the box is in view. */
  shows([x1, y1, x2, y2]) {
    const [from, to] = [[0, 0], this.size].map((corner) => this.fromScreen(...corner));
    return !this.isMoved || (x1 >= from[0] && y1 >= from[1] && x2 <= to[0] && y2 <= to[1]);
  }

  /** At the same magnification, if the box fits. */
  turnTo([x1, y1, x2, y2]) {
    const fitting = 0.8 * Math.min(this.size[0] / (x2 - x1), this.size[1] / (y2 - y1));
    this.lookAt([(x1 + x2) / 2, (y1 + y2) / 2], Math.min(this.scale, fitting));
  }

  /** The rows of the frame's "boxes", or of its "errors": the misses, and then the false boxes. */
  rowsOf(kind) {
    if (!this.frame) return [];
    const boxes = this.boxes.filter((box) => box.passes);
    return (kind === "errors" ? [...this.misses, ...boxes.filter((box) => box.isFalse)] : boxes).map((each) => each.row);
  }

  /** The shown boxes, by their places in the frame. The chosen object's is shown whatever the filters say. */
  get boxes() {
    const { boxes, corners, objects, views, carried, false: wrong } = this.frame;
    return boxes
      .map((row, at) => {
        const object = this.objectOf(objects?.[at]);
        const isNamed = object?.review || object?.marked;
        const name = isNamed ? object.class : (this.filters.classes[row[5]] ?? String(row[5]));
        const classId = isNamed ? this.filters.classId(name) : row[5];
        const outline = outlineOf(row, corners?.[at] ?? undefined);
        const [isCarried, isFalse, isRejected] = [carried?.[at], wrong?.[at], object?.review === "rejected"];
        const isChosen = Boolean(object) && object.id === this.chosenId;
        const passes = row[4] >= this.filters.conf && !this.filters.hidden.has(classId);
        const [id, view] = [object && numberOf(object), views?.[at]];
        return { row, outline, object, id, view, name, classId, isCarried, isFalse, isRejected, isChosen, passes };
      })
      .filter((box) => box.passes || box.isChosen);
  }

  get misses() {
    const { boxes = [], corners, names } = this.frame.labels ?? {};
    return boxes
      .map((row, at) => ({ row, outline: outlineOf(row, corners?.[at]), name: names[at] }))
      .filter(({ row }) => row[4] < this.filters.conf && !this.filters.hidden.has(row[5]));
  }

  paint(context) {
    const toScreen = this.projection();
    const whole = [...toScreen(0, 0), this.bounds[2] * this.scale, this.bounds[3] * this.scale];
    const outline = (points, colour, width, dashes) => {
      trace(context, [points.map((point) => toScreen(...point))]);
      context.closePath();
      stroke(context, colour, width, dashes);
    };
    const captions = new Captions(context, this.size);
    const name = (points, colour, ...texts) => {
      const top = points.reduce((highest, point) => (point[1] < highest[1] ? point : highest));
      captions.write(toScreen(...top), colour, texts);
    };
    context.fillStyle = "#262b31";
    context.fillRect(...whole);
    context.imageSmoothingEnabled = this.scale < 2;
    if (this.#image) context.drawImage(this.#image, ...whole);
    if (this.#tint) context.drawImage(this.#tint, ...whole);
    if (this.filters.showsWindows) this.frame.tiles?.forEach((row) => outline(outlineOf(row), "#fffc", 1, [6, 3]));
    this.frame.labels?.ignored.forEach((row) => outline(outlineOf(row), "#aaa", 1, [2, 3]));

    const margin = 2 / this.scale; // the line goes outside the box: a speck would vanish under it
    const [boxes, misses] = [this.boxes, this.misses];
    const room = Math.min(1, (this.size[0] * this.size[1]) / ROOMY_PX ** 2) * (this.scale / this.fittingScale) ** 2;
    const isRoomy = boxes.length + misses.length <= MOST_NAMED * room;
    misses.forEach((miss) => outline(grown(miss.outline, margin), MISSED, 2, [4, 2]));
    for (const box of [...boxes].reverse()) {
      if (box.isChosen) outline(grown(box.outline, 3 * margin), "#fff", 2);
      outline(grown(box.outline, margin), colourOf(box), 1.5, box.isCarried || box.isRejected ? [3, 3] : []);
    }
    for (const box of boxes.sort((a, b) => b.isChosen - a.isChosen)) {
      const state = box.isFalse ? "false" : box.isRejected ? "rejected" : box.isCarried ? "carried" : null;
      const words = [state, box.name, box.id, `(${box.row[4].toFixed(2)})`].filter((word) => word != null);
      const long = isRoomy || box.isChosen ? words.join(" ") : null;
      name(grown(box.outline, box.isChosen ? 2 * margin : 0), colourOf(box), long, box.id);
    }
    misses.forEach((miss) => name(miss.outline, MISSED, isRoomy ? `missed ${miss.name}` : null));
  }

  tap(...point) {
    const at = this.fromScreen(...point);
    const apart = ({ row }) => {
      const inside = [0, 1].map((axis) => Math.min(Math.max(at[axis], row[axis]), row[axis + 2]));
      return distance(at, inside) * this.scale + (row[2] - row[0]) / 1e4; // of nested boxes, the smallest
    };
    const box = nearest(this.boxes.filter((each) => each.object), apart);
    if (box) this.onChoose(box.object);
  }

  #caption() {
    const { name, t, status, damaged, blind: isDark, saturated, labels, tiles, magnification } = this.frame;
    const [boxes, counts] = [this.boxes, new Map()];
    boxes.forEach((box) => counts.set(box.name, (counts.get(box.name) ?? 0) + 1));
    const found = [...counts].map(([each, count]) => `${count} ${each}`).join(", ");
    const isLabelled = document.body.classList.contains("has-labels");
    const parts = [
      name,
      t !== null && clock(t),
      status === "ok" && (found || (this.#mask ? "" : "no boxes")),
      status === "skipped" && `not looked at${found && `; carried: ${found}`}`,
      status !== "ok" && status !== "skipped" && `${status}, so nothing was detected`,
      labels && `${this.misses.length} missed, ${boxes.filter((box) => box.isFalse && box.passes).length} false`,
      isLabelled && !labels && "not labelled",
      this.filters.showsWindows && status === "ok" && (tiles ? counted(tiles.length, "window") : "its whole grid ran"),
      magnification && magnification < 0.995 && `shrunk to ${magnification.toFixed(2)}× for the detector`,
      damaged && "damaged, so not counted as searched",
      isDark && "too dark to count as searched",
      saturated && "crowded, so boxes may be missing",
    ];
    return parts.filter(Boolean).join(" · ");
  }
}

const colourOf = (box) => (box.isFalse ? FALSE : box.isRejected ? "#999" : classColour(box.classId));

function outlineOf([x1, y1, x2, y2], corners = [x1, y1, x2, y1, x2, y2, x1, y2]) {
  return [0, 2, 4, 6].map((at) => corners.slice(at, at + 2));
}

/** Each side of a rectangle, at any angle, moved outwards. */
function grown(points, margin) {
  return points.map((point, at) =>
    [points[(at + 1) % 4], points[(at + 3) % 4]].reduce((moved, next) => {
      const length = distance(point, next) || 1;
      return moved.map((value, axis) => value + ((point[axis] - next[axis]) / length) * margin);
    }, point),
  );
}

/** A picture of class ids, in the classes' colours. */
function tinted(mask, hidden) {
  const canvas = element("canvas", { width: mask.width, height: mask.height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.drawImage(mask, 0, 0);
  const pixels = context.getImageData(0, 0, mask.width, mask.height);
  const bytes = Array.from({ length: 256 }, (_, classId) => [...classRgb(classId), hidden.has(classId) ? 0 : 128]);
  const [colours, packed] = [new Uint8Array(bytes.flat()), pixels.data].map((each) => new Uint32Array(each.buffer));
  for (let at = 0; at < packed.length; at++) packed[at] = colours[pixels.data[4 * at]];
  context.putImageData(pixels, 0, 0);
  return canvas;
}
