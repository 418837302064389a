import { address, get, newestWins } from "./api.js";
import { byId, element, sleep } from "./dom.js";
import { nameOf } from "./gallery.js";
import { remember } from "./memory.js";

const IS_APPLE = /iPhone|iPad|Macintosh/.test(navigator.userAgent);

/** The chosen object's views, its coordinates to read out, and its note. */
export class Details {
  onView = () => {};
  onNote = () => {};
  #object = null;
  #forms = {};
  #asked = {};

  constructor() {
    const [form, note] = [byId("form"), byId("note")];
    form.value = remember("form", () => form.value) ?? form.value;
    form.onchange = () => this.#showForm();
    byId("copy").onclick = () => this.#copy();
    note.onchange = () => this.onNote(this.#object, note.value.replace(/[\s\p{Cc}]+/gu, " ").trim());
    note.onkeydown = ({ key, isComposing }) => {
      if (key === "Escape") note.value = this.#object?.note ?? "";
      if (!isComposing && ["Enter", "Escape"].includes(key)) note.blur();
    };
  }

  /** What is being typed stays for as long as its object does. */
  show(object, count) {
    const [note, isSame] = [byId("note"), String(object?.view) === String(this.#object?.view)];
    if (!isSame) note.blur();
    if (!isSame || (document.activeElement !== note && object?.note !== this.#asked.note)) note.value = object?.note ?? "";
    [this.#object, note.disabled] = [object, !object];

    const place = object?.lat == null ? null : [object.lat, object.lon];
    const asked = { place: String(place), views: `${object?.view} ${count}`, note: object?.note };
    if (asked.place !== this.#asked.place) {
      this.#forms = {}; // another object's must never be read out
      this.#showForm();
      this.#fetchForms(place);
    }
    if (asked.views !== this.#asked.views) {
      byId("views").replaceChildren();
      this.#fetchViews(object, count);
    }
    this.#asked = asked;
    byId("own-map").hidden = !place;
    if (!place) return;
    const name = encodeURIComponent(nameOf(object).replace(/[()]/g, ""));
    byId("own-map").href = IS_APPLE ? `maps://?ll=${place}&q=${name}` : `geo:${place}?q=${place}(${name})`;
  }

  #fetchForms = newestWins(async (place) => {
    const forms = place && (await get("coordinates", { place }).catch(() => null));
    if (!forms || String(place) !== this.#asked.place) return;
    this.#forms = forms;
    this.#showForm();
  });

  #fetchViews = newestWins(async (object, count) => {
    const views = object && (await get("views", { view: object.view }).catch(() => null));
    if (!views || `${object.view} ${count}` !== this.#asked.views) return;
    const button = ({ view, camera, title, exact }) => {
      const image = element("img", { loading: "lazy", alt: camera || "A view", src: address("crop", { view, exact, count }) });
      return element("button", { title, onclick: () => this.onView(view) }, image, element("span", { hidden: !camera }, camera));
    };
    byId("views").replaceChildren(...views.map(button));
  });

  #showForm() {
    byId("coordinates").value = this.#forms[byId("form").value] ?? "";
    byId("copy").disabled = !byId("coordinates").value;
  }

  /** Over plain HTTP, a browser has no other way. */
  async #copy() {
    byId("coordinates").select();
    if (!document.execCommand("copy")) return;
    byId("coordinates").blur();
    byId("copy").textContent = "Copied";
    await sleep(1500);
    byId("copy").textContent = "Copy";
  }
}
