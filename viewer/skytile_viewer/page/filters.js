import { byId, classColour, counted, element } from "./dom.js";
import { remember } from "./memory.js";

/** The confidence slider, the class boxes and the hidden areas. It fires "change". */
export class Filters extends EventTarget {
  constructor(run) {
    super();
    this.classes = [];
    this.classIds = new Map();
    const slider = byId("conf");
    slider.min = Math.floor(run.conf * 100 + 1e-6) / 100;
    const before = remember("filters", () => ({ ...this.query, windows: this.showsWindows, areas: this.areas }));
    slider.value = before?.conf || slider.min;
    byId("windows").checked = Boolean(before?.windows);
    this.hidden = new Set(before?.hidden);
    /** Each is its four corners, as latitude and longitude. The objects in them are hidden. */
    this.areas = before?.areas ?? [];
    slider.oninput = byId("windows").onchange = () => this.#changed();
    byId("conf-box").hidden = run.task !== "detect";
    this.extend(run.classes);
    this.#changed();
  }

  /** A search gains classes as its runs begin. */
  extend(classes) {
    for (const name of classes.slice(this.classes.length)) {
      this.classIds.set(name, this.classes.length);
      byId("classes").append(this.#checkbox(name, this.classes.push(name) - 1));
    }
  }

  setAreas(areas) {
    this.areas = areas;
    this.#changed();
  }

  isInArea({ lat, lon }) {
    const isBetween = (value, a, b) => (value - a) * (value - b) <= 0;
    return lat != null && this.areas.some(([a, , b]) => isBetween(lat, a[0], b[0]) && isBetween(lon, a[1], b[1]));
  }

  /** At its lowest it lets everything through, since a track goes on with boxes under the run's threshold. */
  get conf() {
    const slider = byId("conf");
    return slider.valueAsNumber > Number(slider.min) ? slider.valueAsNumber : 0;
  }

  get query() {
    return { conf: this.conf, hidden: [...this.hidden] };
  }

  get showsWindows() {
    return byId("windows").checked;
  }

  classId(name) {
    return this.classIds.get(name) ?? -1;
  }

  objects(objects) {
    const conf = this.conf;
    return objects.filter((each) => each.score >= conf && !this.hidden.has(this.classId(each.class)) && !this.isInArea(each));
  }

  #checkbox(name, classId) {
    const swatch = element("i");
    swatch.style.background = classColour(classId);
    const onchange = (event) => {
      this.hidden[event.target.checked ? "delete" : "add"](classId);
      this.#changed();
    };
    const checked = !this.hidden.has(classId);
    return element("label", {}, element("input", { type: "checkbox", checked, onchange }), swatch, name);
  }

  #changed() {
    byId("conf-value").textContent = byId("conf").valueAsNumber.toFixed(2);
    this.dispatchEvent(new Event("change"));
  }
}

export function showWarnings(warnings) {
  const box = byId("warnings");
  box.hidden = !warnings.length;
  if (box.lastChild.textContent === warnings.join("")) return;
  box.open ||= warnings.length > box.lastChild.children.length;
  box.firstChild.textContent = counted(warnings.length, "warning");
  box.lastChild.replaceChildren(...warnings.map((text) => element("li", {}, text)));
}
