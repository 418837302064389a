import { address, newestWins } from "./api.js";
import { byId, classColour, loadImage, sleep } from "./dom.js";
import { numberOf } from "./gallery.js";
import { Captions, Surface, distance, letter, nearest, stroke, trace } from "./surface.js";

const M_PER_DEGREE = 111200;
const MOST_NAMED = 40;
const BASEMAP_PX = 2048;

const wrapped = (lon) => ((lon + 540) % 360) - 180;
const clamp = (value, most) => Math.min(Math.max(value, -most), most);

/** The flight and the objects, in metres east and south of the first place that it was given. */
export class MapView extends Surface {
  chosenId = null;
  onChoose = () => {};
  #origin = null;
  #extent = null;
  #lines = [];
  #areas = [];
  #gaps = [];
  #assigned = [];
  #markers = [];
  #aircraft = null;
  #basemap = null;
  #asked = "";
  #count = 0;

  constructor(filters, hasBasemap) {
    super("map", 100);
    Object.assign(this, { filters, hasBasemap });
  }

  /** From GeoJSON: the flight's lines, the ground that was seen, and the assigned area with its gaps. */
  setGround({ features }) {
    const parts = (kind) =>
      features.filter((each) => each.properties.kind === kind).flatMap((each) => each.geometry.coordinates);
    this.#extent = this.bounds = null;
    const line = (points) => points.map(([lon, lat]) => this.#toPlane(lat, lon));
    this.#lines = parts("flight").map(line);
    this.#areas = parts("coverage").map((rings) => rings.map(line));
    this.#gaps = parts("gap").map(line);
    this.#assigned = parts("area").flat().map(line);
    this.#count++;
    this.#include([...(this.#lines.length ? this.#lines : this.#areas.flat()), ...this.#assigned].flat());
  }

  extendFlight(places) {
    const points = places.map((place) => this.#toPlane(...place));
    (this.#lines[0] ??= []).push(...points);
    this.#include(points);
  }

  setObjects(objects) {
    this.#markers = objects
      .filter((each) => each.lat != null)
      .map((object) => ({
        object,
        point: this.#toPlane(object.lat, object.lon),
        path: (object.path ?? []).map(([, lat, lon]) => this.#toPlane(lat, lon)),
      }))
      .reverse();
    this.#include(this.#markers.map((marker) => marker.point));
  }

  setAircraft(pose) {
    const isKnown = pose?.lat != null && pose.lon != null;
    this.#aircraft = isKnown ? { point: this.#toPlane(pose.lat, pose.lon), yaw: pose.yaw_deg } : null;
    this.#include(isKnown ? [this.#aircraft.point] : []);
  }

  choose(object) {
    this.chosenId = object?.id;
    if (object?.lat != null) this.reveal(this.#toPlane(object.lat, object.lon));
    this.draw();
  }

  paint(context) {
    const toScreen = this.projection();
    const path = (lines) => trace(context, lines.map((line) => line.map((point) => toScreen(...point))));
    const circle = (point, radius) => {
      context.beginPath();
      context.arc(...point, radius, 0, 2 * Math.PI);
    };
    if (this.#basemap) {
      const { image, from, to } = this.#basemap;
      context.drawImage(image, ...toScreen(...from), ...to.map((value, axis) => (value - from[axis]) * this.scale));
    }
    context.fillStyle = "#2da44e26";
    path(this.#areas.flat());
    if (document.body.matches(".is-mosaic")) stroke(context, "#2da44e", 1.5); // a tint would spoil its colours
    else context.fill("evenodd");
    context.fillStyle = "#e5393566";
    path(this.#gaps);
    context.fill("evenodd");
    stroke(context, "#c62828", 1);
    path(this.#assigned);
    stroke(context, "#000", 2, [8, 4]);
    context.fillStyle = "#57606a99";
    path(this.filters.areas.map((corners) => corners.map((place) => this.#toPlane(...place))));
    context.fill();
    path(this.#lines);
    stroke(context, "#fff", 3.5);
    stroke(context, "#444c56", 1.5);

    const [width, height] = this.size;
    const shown = this.#markers
      .map((marker) => ({ ...marker, at: toScreen(...marker.point) }))
      .filter(({ at: [x, y] }) => x > -100 && y > -100 && x < width + 100 && y < height + 100)
      .sort((a, b) => (a.object.id === this.chosenId) - (b.object.id === this.chosenId));
    for (const { object, at, path: walked } of shown) {
      const isChosen = object.id === this.chosenId;
      path([walked]);
      stroke(context, "#bc4c00", 1.5);
      circle(at, object.radius_m * this.scale);
      stroke(context, "#0007", 1);
      circle(at, isChosen ? 7 : 4.5);
      context.fillStyle = object.review === "rejected" ? "#9998" : classColour(this.filters.classId(object.class));
      context.fill();
      stroke(context, isChosen ? "#1f6feb" : "#000", isChosen || object.review === "accepted" ? 3 : 1);
    }
    const captions = new Captions(context, this.size, "#fff");
    for (const { object, at: [x, y] } of shown.reverse()) {
      const isNamed = object.id === this.chosenId || shown.length <= MOST_NAMED;
      if (isNamed && x > 0 && y > 0) captions.write([x + 6, y], "#000", [numberOf(object)]);
    }
    if (this.#aircraft) this.#paintAircraft(context, toScreen(...this.#aircraft.point));
    this.#paintScale(context, height);
    if (this.hasBasemap) this.#fetchBasemap();
  }

  tap(...point) {
    const toScreen = this.projection();
    const marker = nearest(this.#markers, (each) => distance(point, toScreen(...each.point)));
    if (marker) this.onChoose(marker.object);
  }

  #paintAircraft(context, [x, y]) {
    const { yaw } = this.#aircraft;
    context.save();
    context.translate(x, y);
    context.rotate(((yaw ?? 0) * Math.PI) / 180);
    trace(context, [yaw == null ? [[-6, -6], [6, -6], [6, 6], [-6, 6]] : [[0, -11], [7, 8], [0, 4], [-7, 8]]]);
    context.closePath();
    context.fillStyle = "#1f6feb";
    context.fill();
    stroke(context, "#fff", 1.5);
    context.restore();
  }

  #paintScale(context, height) {
    const power = 10 ** Math.floor(Math.log10(100 / this.scale));
    const metres = [5, 2, 1].map((each) => each * power).find((each) => each * this.scale <= 100) ?? power;
    const bar = [[10, height - 10], [10 + metres * this.scale, height - 10]];
    trace(context, [bar]);
    stroke(context, "#fff", 5);
    stroke(context, "#000", 2);
    letter(context, `${metres} m`, 10, height - 16, "#000", "#fff");
    letter(context, "↑ N", 10, 18, "#000", "#fff");
  }

  #fetchBasemap = newestWins(async () => {
    await sleep(300);
    const [[north, west], [south, east]] = [[0, 0], this.size].map((corner) =>
      this.toDegrees(...this.fromScreen(...corner)),
    );
    const sharpness = Math.min(devicePixelRatio, BASEMAP_PX / Math.max(...this.size));
    const [width, height] = this.size.map((side) => Math.floor(side * sharpness));
    const url = address("basemap", { west, south, east, north, width, height, count: this.#count });
    if (url === this.#asked || !(west < east && south < north && width && height)) return;
    this.#asked = url;
    const image = await loadImage(url).catch(() => null);
    if (image) this.#basemap = { image, from: this.#toPlane(north, west), to: this.#toPlane(south, east) };
    this.draw();
  });

  /** The view grows in steps, so that a live map does not creep. */
  #include(points) {
    for (const [x, y] of points) {
      const [x1, y1, x2, y2] = this.#extent ?? [x, y, x, y];
      this.#extent = [Math.min(x1, x), Math.min(y1, y), Math.max(x2, x), Math.max(y2, y)];
    }
    if (this.#extent) {
      const [x1, y1, x2, y2] = this.#extent;
      const old = this.bounds;
      if (!old || x1 < old[0] || y1 < old[1] || x2 > old[2] || y2 > old[3]) {
        const margin = 10 + 0.1 * Math.max(x2 - x1, y2 - y1);
        this.bounds = [x1 - margin, y1 - margin, x2 + margin, y2 + margin];
      }
    }
    byId("map-box").hidden = !this.bounds;
    this.draw();
  }

  #toPlane(lat, lon) {
    const origin = (this.#origin ??= { lat, lon, east: M_PER_DEGREE * Math.cos((lat * Math.PI) / 180) });
    return [wrapped(lon - origin.lon) * origin.east, (origin.lat - lat) * M_PER_DEGREE];
  }

  toDegrees(x, y) {
    const { lat, lon, east } = this.#origin;
    return [clamp(lat - y / M_PER_DEGREE, 90), clamp(lon + x / east, 180)];
  }
}
