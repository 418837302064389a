import { byId, classColour, counted, element } from "./dom.js";
import { remember } from "./memory.js";

/** The confidence slider and the class boxes. It fires "change". */
export class Filters extends EventTarget {
  constructor(run) {
    super();
    this.classes = run.classes;
    this.classIds = new Map(run.classes.map((name, classId) => [name, classId]));
    const slider = byId("conf");
    slider.min = Math.floor(run.conf * 100 + 1e-6) / 100;
    const before = remember("filters", () => ({ ...this.query, windows: this.showsWindows }));
    slider.value = before?.conf || slider.min;
    byId("windows").checked = Boolean(before?.windows);
    this.hidden = new Set(before?.hidden);
    slider.oninput = byId("windows").onchange = () => this.#changed();
    byId("conf-box").hidden = run.task !== "detect";
    byId("classes").append(...run.classes.map((name, classId) => this.#checkbox(name, classId)));
    this.#changed();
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
    return objects.filter((each) => each.score >= conf && !this.hidden.has(this.classId(each.class)));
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
