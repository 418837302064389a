import { address, get, newestWins } from "./api.js";
import { byId, counted, element, sleep } from "./dom.js";
import { Gallery, isBrief, nameOf } from "./gallery.js";
import { remember } from "./memory.js";

const PICTURE_PATIENCE_MS = 3000;

/** A run's objects: the one that is chosen, wherever it is shown, and what is said of each. */
export class Review {
  chosen = null;
  isCounted = false;
  #objects = new Map();
  #count = 0;
  /** This tab's reviews that can be undone, the last at the end. */
  #given;
  /** A box of the chosen object. It finds that again in a new count, where ids differ. */
  #chosenView;
  #isInSight = false;

  constructor(filters, picture, map, player, outbox) {
    Object.assign(this, { filters, picture, map, player, outbox });
    this.gallery = new Gallery((object) => address("crop", { view: object.view, count: this.#count }));
    this.gallery.onChoose = map.onChoose = (object) => this.choose(object);
    picture.onChoose = (object) => this.choose(object, false);
    picture.objectOf = (id) => this.#objects.get(id);
    outbox.onSaved = (reviews) => this.#apply(reviews);
    this.#given = remember("given", () => this.#given) ?? [];
    this.#chosenView = remember("chosen", () => this.#chosenView);
    byId("which").value = remember("which", () => byId("which").value) ?? "";
    filters.addEventListener("change", () => this.#show());
    byId("which").onchange = () => this.#show();
    byId("names").append(...filters.classes.map((value) => element("option", { value })));
    byId("rename").onkeydown = ({ key, target, isComposing }) => {
      if (isComposing || !["Enter", "Escape"].includes(key)) return;
      if (key === "Enter" && target.value.trim()) this.judge("accepted");
      target.value = "";
      target.blur();
    };
  }

  async load(count) {
    const view = this.#chosenView;
    const [found, reviews] = await Promise.all([get("objects"), get("reviews")]);
    if (!found) return;
    const owner = view && (await get("owner", { view }));
    if (view !== this.#chosenView) return this.load(count);
    [this.isCounted, this.#count] = [true, count];
    const best = found.objects.sort((a, b) => b.confirmed - a.confirmed || b.score - a.score);
    this.#objects = new Map(best.map((each) => [each.id, { ...each, given: each.class }]));
    this.map.setGround(found.ground);
    byId("map-note").textContent = found.note;
    byId("gpx").hidden = !best.some((each) => each.lat !== null);
    this.#apply(reviews);
    const typed = byId("rename").value;
    this.choose(this.#objects.get(owner) ?? null, false);
    if (this.chosen) byId("rename").value = typed;
  }

  async reloadReviews() {
    this.#apply(await get("reviews"));
  }

  /** Its buttons wait for its picture, so that a tap cannot judge an object that nobody has seen. */
  async choose(object, goesThere = true) {
    if (object !== this.chosen) byId("rename").value = "";
    [this.chosen, this.#chosenView, this.#isInSight] = [object, object?.view, !goesThere];
    this.gallery.choose(object);
    this.picture.chosenId = object?.id;
    this.#show();
    this.map.choose(object);
    this.picture.refresh();
    this.#mark(object);
    if (!object || !goesThere) return;
    const isThere = this.player.goTo(object.view[0]).then(() => {
      if (this.picture.isMoved && this.chosen === object) this.closeIn();
    });
    await Promise.race([isThere, sleep(PICTURE_PATIENCE_MS)]);
    this.#isInSight ||= this.chosen === object;
    this.#enable();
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
    const box = this.picture.frame && this.picture.boxes.find((each) => each.isChosen);
    if (box) this.picture.closeIn(box.row);
  }

  /** This tab's last review, whichever object is chosen now. */
  async undo() {
    const last = this.#given.pop();
    if (!last) return;
    const { id: undoes, view, about } = last;
    this.outbox.add({ id: newId(), view, verdict: null, undoes }, about);
    this.#enable();
    const object =
      [...this.#objects.values()].find((each) => String(each.view) === String(view)) ??
      this.#objects.get(await get("owner", { view }).catch(() => null));
    if (object) this.choose(object);
  }

  /** It is shown only once it has been saved. An acceptance takes the name that was typed. */
  judge(verdict, name = null) {
    const object = this.chosen;
    if (!object) return;
    const [id, view, about] = [newId(), object.view, nameOf(object)];
    const typed = verdict === "accepted" && byId("rename").value.replace(/[\s\p{Cc}]+/gu, " ").trim();
    byId("rename").value = "";
    this.#given.push({ id, view, about });
    this.outbox.add({ id, view, verdict, class: name ?? (typed || null) }, about);
    this.#enable();
    if (verdict) this.move(1);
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
    const isWanted = (each) => !which || (which === "brief" ? isBrief(each) : (each.review ?? "none") === which);
    const shown = this.filters.objects(all).filter(isWanted);
    const isAccepted = which === "accepted";
    byId("gpx").search = isAccepted ? "accepted=true" : "";
    byId("gpx").textContent = isAccepted ? "GPX: accepted" : "GPX";
    if (this.isCounted) this.gallery.show(shown, title(shown, all));
    const chosen = this.#objects.get(this.chosen?.id);
    const pinned = shown.filter((each) => !isBrief(each) && each !== chosen);
    this.map.setObjects(chosen ? [chosen, ...pinned] : pinned);
    this.#enable();
  }

  #enable() {
    for (const id of ["rename", "close-in", "last-sighting", "next-sighting"]) byId(id).disabled = !this.chosen;
    byId("accept").disabled = byId("reject").disabled = !(this.chosen && this.#isInSight);
    byId("clear").disabled = !this.chosen?.review;
    byId("undo").disabled = !this.#given.length;
  }
}

const newId = () => crypto.getRandomValues(new Uint32Array(3)).reduce((text, part) => text + part.toString(36), "");

function title(shown, all) {
  const [some, total] = [shown, all].map((objects) => objects.filter((each) => !isBrief(each)).length);
  const brief = shown.length - some;
  return `${some < total ? `${some} of ` : ""}${counted(total, "object")}${brief ? `, and ${brief} seen briefly` : ""}`;
}
