import { address, get, newestWins, post, reason } from "./api.js";
import { byId, counted, element, tell } from "./dom.js";
import { Gallery, nameOf } from "./gallery.js";

/** A run's objects: the one that is chosen, wherever it is shown, and what is said of each. */
export class Review {
  chosen = null;
  isCounted = false;
  #objects = new Map();
  #saving = Promise.resolve();
  #unsaved = new Map();
  #judged = [];

  constructor(filters, picture, map, player) {
    Object.assign(this, { filters, picture, map, player });
    this.gallery = new Gallery((object) => address("crop", { view: object.view }));
    this.gallery.onChoose = map.onChoose = (object) => this.choose(object);
    picture.onChoose = (object) => this.choose(object, false);
    picture.objectOf = (id) => this.#objects.get(id);
    filters.addEventListener("change", () => this.#show());
    byId("which").onchange = () => this.#show();
    byId("names").append(...filters.classes.map((value) => element("option", { value })));
    byId("rename").onkeydown = ({ key, target, isComposing }) => {
      if (isComposing || !["Enter", "Escape"].includes(key)) return;
      if (key === "Enter" && target.value.trim()) this.judge("accepted", target.value.trim());
      target.value = "";
      target.blur();
    };
  }

  async load() {
    const [found, reviews] = await Promise.all([get("objects"), get("reviews")]);
    if (!found) return;
    this.isCounted = true;
    const best = found.objects.sort((a, b) => b.score - a.score);
    const [was, chosenView] = [this.chosen, String(this.chosen?.view)];
    this.#objects = new Map(best.map((each) => [each.id, { ...each, given: each.class }]));
    this.map.setGround(found.ground);
    byId("map-note").textContent = found.note;
    byId("gpx").hidden = !best.some((each) => each.lat !== null);
    this.#apply(reviews);
    const all = [...this.#objects.values()];
    const isSame = (each) => each.id === was.id && each.first_t === was.first_t;
    if (was) this.choose(all.find((each) => String(each.view) === chosenView) ?? all.find(isSame) ?? null, false);
  }

  async reloadReviews() {
    await this.#saving;
    this.#apply(await get("reviews"));
  }

  async choose(object, goesThere = true) {
    this.chosen = object;
    this.gallery.choose(object);
    this.map.choose(object);
    this.picture.chosenId = object?.id;
    this.picture.draw();
    this.#mark(object);
    if (!object || !goesThere) return;
    await this.player.goTo(object.view[0]);
    if (this.picture.isMoved && this.chosen === object) this.closeIn();
  }

  /** The next in the gallery, or the one before. */
  move(step) {
    const objects = this.gallery.objects;
    const next = objects[objects.indexOf(this.chosen) + step];
    if (next) this.choose(next);
  }

  async stepSighting(step) {
    const later = this.player.marked.filter((line) => (line - this.player.line) * step > 0);
    if (later.length) await this.player.goTo(later.at(step > 0 ? 0 : -1));
    if (this.picture.isMoved) this.closeIn();
  }

  closeIn() {
    const box = this.picture.frame && this.picture.boxes.find((each) => each.object && each.object === this.chosen);
    if (box) this.picture.closeIn(box.row);
  }

  /** A verdict goes on to the next object, so a slip is one that is no longer chosen. */
  async undo() {
    await this.#saving;
    if (!this.chosen?.review) {
      const reviewed = new Map([...this.#objects.values()].filter((each) => each.review).map((each) => [String(each.view), each]));
      const last = reviewed.get(this.#judged.findLast((view) => reviewed.has(view)));
      if (!last) return;
      this.choose(last);
    }
    this.judge(null);
  }

  /** It is shown only once it has been saved. */
  judge(verdict, name = null) {
    const object = this.chosen;
    if (!object) return;
    if (verdict) {
      this.#judged.push(String(object.view));
      this.move(1);
    }
    this.#saving = this.#saving.then(async () => {
      try {
        this.#apply(await post("reviews", { view: object.view, verdict, class: name }));
        this.#unsaved.delete(nameOf({ ...object, class: object.given }));
      } catch (error) {
        this.#unsaved.set(nameOf({ ...object, class: object.given }), reason(error));
      }
      const [names, why] = [[...this.#unsaved.keys()].join(", "), [...this.#unsaved.values()].pop()];
      tell("alert", why && `Not saved: the review of ${names}. ${why}`);
    });
  }

  #mark = newestWins(async (object) => {
    this.player.marked = object ? await get("sightings", { view: object.view }).catch(() => []) : [];
    this.player.paint();
  });

  #apply(reviews) {
    for (const object of this.#objects.values()) [object.review, object.class] = reviews[object.id] ?? [null, object.given];
    this.#show();
    this.picture.refresh();
  }

  #show() {
    const [all, which] = [[...this.#objects.values()], byId("which").value];
    const shown = this.filters.objects(all).filter((each) => !which || (each.review ?? "none") === which);
    const isAccepted = which === "accepted";
    byId("gpx").search = isAccepted ? "accepted=true" : "";
    byId("gpx").textContent = isAccepted ? "GPX: accepted" : "GPX: all but rejected";
    const total = counted(all.length, "object");
    if (this.isCounted) this.gallery.show(shown, shown.length < all.length ? `${shown.length} of ${total}` : total);
    this.map.setObjects(shown);
  }
}
