import { byId, element } from "./dom.js";

const TAP_PX = 6;

/** A canvas that is dragged, pinched and wheeled. It fits its `bounds` until the user moves it. */
export class Surface {
  bounds = null;
  scale = 1;
  middle = [0, 0];
  isMoved = false;
  #pointers = new Map();
  #travel = 0;
  #isDue = false;
  /** While there is one, a drag draws and does not pan. */
  #tool = null;

  /** A subclass has `paint(context)` and `tap(x, y)`, both in CSS pixels. */
  constructor(id, mostScale) {
    this.canvas = byId(id);
    this.mostScale = mostScale;
    const button = (text, label, onclick) => element("button", { ariaLabel: label, onclick }, text);
    byId(`${id}-zoom`).prepend(
      button("+", "Zoom in", () => this.zoom(2)),
      button("−", "Zoom out", () => this.zoom(0.5)),
      button("Fit", "Show all", () => this.fit()),
    );
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    this.canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.canvas.onpointerdown = (event) => this.#press(event);
    this.canvas.onpointermove = (event) => this.#drag(event);
    this.canvas.onpointerup = this.canvas.onpointercancel = (event) => this.#release(event);
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get fittingScale() {
    const [x1, y1, x2, y2] = this.bounds;
    return Math.min(this.size[0] / (x2 - x1), this.size[1] / (y2 - y1), this.mostScale);
  }

  /** Gives `toScreen(x, y)`. It reads the layout once, since a map has thousands of points. */
  projection() {
    const [width, height] = this.size;
    return (x, y) => [(x - this.middle[0]) * this.scale + width / 2, (y - this.middle[1]) * this.scale + height / 2];
  }

  fromScreen(...point) {
    return point.map((value, axis) => (value - this.size[axis] / 2) / this.scale + this.middle[axis]);
  }

  fit() {
    this.isMoved = false;
    this.draw();
  }

  lookAt(middle, scale = this.scale) {
    Object.assign(this, { middle, scale: Math.min(scale, this.mostScale), isMoved: true });
    this.draw();
  }

  /** Moves only if the point is out of sight. */
  reveal(point) {
    const isSeen = this.projection()(...point).every((value, axis) => value > 20 && value < this.size[axis] - 20);
    if (this.isMoved && !isSeen) this.lookAt(point);
  }

  zoom(factor, about = this.size.map((side) => side / 2)) {
    if (!this.bounds) return;
    const scale = Math.min(Math.max(this.scale * factor, this.fittingScale / 4), this.mostScale);
    const fixed = this.fromScreen(...about);
    this.lookAt(fixed.map((value, axis) => value - (about[axis] - this.size[axis] / 2) / scale), scale);
  }

  draw() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      const context = sharpContext(this.canvas);
      this.canvas.classList.toggle("moved", this.isMoved);
      if (!this.bounds || !this.canvas.width) return;
      if (!this.isMoved) {
        this.scale = this.fittingScale;
        this.middle = [0, 1].map((axis) => (this.bounds[axis] + this.bounds[axis + 2]) / 2);
      }
      this.paint(context);
      this.#paintStroke(context);
    });
  }

  /** The next tap or drag goes to `onDrawn`, as its two ends. `isBox` shows it as a box, and not as a line. */
  takeTool(onDrawn, isBox = true) {
    this.#tool = onDrawn && { onDrawn, isBox };
    this.canvas.classList.toggle("drawing", Boolean(onDrawn));
    this.draw();
  }

  #paintStroke(context) {
    const { from, to, isBox } = this.#tool ?? {};
    if (!from) return;
    trace(context, [isBox ? [from, [to[0], from[1]], to, [from[0], to[1]], from] : [from, to]]);
    if (!isBox) context.arc(...to, 7, 0, 2 * Math.PI);
    stroke(context, "#fff", 4);
    stroke(context, "#1f6feb", 2);
  }

  #wheel(event) {
    event.preventDefault();
    this.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : 0.002)), [event.offsetX, event.offsetY]);
  }

  #press(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.#travel = this.#pointers.size ? Infinity : 0;
    const at = [event.offsetX, event.offsetY];
    if (this.#tool) this.#tool.from = this.#tool.to = this.#pointers.size ? null : at; // two fingers zoom
    this.#pointers.set(event.pointerId, at);
  }

  #drag(event) {
    const from = this.#pointers.get(event.pointerId);
    if (!from) return;
    const to = [event.offsetX, event.offsetY];
    const other = [...this.#pointers.values()].find((point) => point !== from);
    this.#pointers.set(event.pointerId, to);
    this.#travel += distance(from, to);
    if (other) this.zoom(distance(to, other) / (distance(from, other) || 1), other);
    else if (this.#tool) {
      this.#tool.to = to;
      this.draw();
    } else if (this.#travel > TAP_PX && (this.isMoved || event.pointerType !== "touch")) {
      this.lookAt(this.middle.map((value, axis) => value - (to[axis] - from[axis]) / this.scale));
    }
  }

  #release(event) {
    const isTap = this.#pointers.delete(event.pointerId) && this.#travel <= TAP_PX && event.type === "pointerup";
    const { from, to, onDrawn } = this.#tool ?? {};
    if (this.#tool) {
      this.#tool.from = null;
      this.draw();
      if (from && this.bounds && event.type === "pointerup") onDrawn(this.fromScreen(...from), this.fromScreen(...(isTap ? from : to)));
    } else if (isTap && this.bounds) this.tap(event.offsetX, event.offsetY);
  }
}

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** The item that is nearest to a tap, if a finger could have meant it. */
export function nearest(items, distanceTo) {
  const [best, apart] = items.reduce(
    (least, item) => (distanceTo(item) < least[1] ? [item, distanceTo(item)] : least),
    [null, Infinity],
  );
  return apart < 20 ? best : null;
}

/** Cleared, with the screen's own resolution, to be drawn on in CSS pixels. */
export function sharpContext(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.lineJoin = "round";
  return context;
}

/** Begins a path of these lines. */
export function trace(context, lines) {
  context.beginPath();
  for (const line of lines) line.forEach((point, at) => (at ? context.lineTo(...point) : context.moveTo(...point)));
}

export function stroke(context, colour, lineWidth, dashes = []) {
  Object.assign(context, { strokeStyle: colour, lineWidth });
  context.setLineDash(dashes);
  context.stroke();
}

export function letter(context, text, x, y, colour, edge) {
  Object.assign(context, { fillStyle: colour, strokeStyle: edge, lineWidth: 3 });
  context.setLineDash([]);
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

/** Texts above points. Each stays on the canvas, and none covers an earlier one. */
export class Captions {
  #taken = [];

  constructor(context, size, edge = "#000") {
    Object.assign(this, { context, size, edge });
  }

  /** The first of `texts` that there is room for. */
  write([x, y], colour, texts) {
    if (x < -50 || y < -50 || x > this.size[0] || y > this.size[1]) return;
    for (const text of texts.filter((each) => each != null)) {
      const { width } = this.context.measureText(text);
      const [left, base] = [Math.max(2, Math.min(x, this.size[0] - width - 2)), Math.max(13, y - 6)];
      const covers = ([from, to, line]) => left < to && from < left + width && Math.abs(line - base) < 12;
      if (this.#taken.some(covers)) continue;
      this.#taken.push([left, left + width, base]);
      return letter(this.context, text, left, base, colour, this.edge);
    }
  }
}
