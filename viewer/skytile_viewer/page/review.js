import { address, get, newestWins } from "./api.js";
import { Details } from "./details.js";
import { byId, counted, element, sleep, tell } from "./dom.js";
import { Gallery, isBrief, nameOf } from "./gallery.js";
import { Grid } from "./grid.js";
import { remember } from "./memory.js";
import { ordered } from "./order.js";
import { Tools } from "./tools.js";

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
  #colours = {};
  /** The boxes that reviews had drawn when the frame was last fetched. */
  #drawn = "";
  #isMarking = false;

  constructor(filters, picture, map, player, outbox) {
    Object.assign(this, { filters, picture, map, player, outbox });
    const cropOf = ({ view, beside }) => [view, beside].filter(Boolean).map((each) => address("crop", { view: each, count: this.#count }));
    this.gallery = new Gallery(cropOf);
    this.grid = new Grid(cropOf, (objects) => this.#rejectAll(objects), () => this.undo());
    this.tools = new Tools(this, filters, picture, map);
    this.details = new Details();
    this.details.onNote = (object, note) => object && this.say({ view: object.view, note }, nameOf(object));
    this.details.onView = (view) => player.visit(view).then(() => this.closeIn());
    player.onOpen = () => this.#mark(this.chosen);
    this.gallery.onChoose = map.onChoose = (object) => this.choose(object);
    picture.onChoose = (object) => this.choose(object, false);
    picture.objectOf = (id) => this.#objects.get(id);
    outbox.onSaved = (reviews) => this.#apply(reviews);
    this.#given = remember("given", () => this.#given) ?? [];
    this.#chosenView = remember("chosen", () => this.#chosenView);
    byId("which").value = remember("which", () => byId("which").value) ?? "";
    filters.addEventListener("change", () => this.#show());
    byId("which").onchange = () => this.#show();
    byId("order").value = remember("order", () => byId("order").value) ?? "score";
    byId("order").onchange = () => this.#sort();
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
    // An object that stays is the same one, so that what is picked in the grid stays picked.
    const kept = ({ id, view }) => (String(this.#objects.get(id)?.view) === String(view) ? this.#objects.get(id) : {});
    this.#objects = new Map(found.objects.map((each) => [each.id, Object.assign(kept(each), { given: each })]));
    this.map.setGround(found.ground);
    byId("map-note").textContent = found.note;
    tell("searched", found.area?.[0]);
    if (found.area) byId("map-note").append(` Red was not searched. ${found.area[1]}`);
    this.#apply(reviews);
    if (byId("order").value === "colour") this.#sort();
    const typed = byId("rename").value;
    this.choose(this.#objects.get(owner) ?? null, false);
    if (this.chosen) byId("rename").value = typed;
  }

  async reloadReviews() {
    this.#apply(await get("reviews"));
  }

  /** Its buttons wait for its picture, so that a tap cannot judge an object that nobody has seen. */
  async choose(object, goesThere = true) {
    if (object !== this.chosen) {
      byId("rename").value = "";
      this.tools.drop();
    }
    [this.chosen, this.#chosenView, this.#isInSight] = [object, object?.view, !goesThere];
    this.gallery.choose(object);
    this.picture.chosenId = object?.id;
    this.#show();
    this.map.choose(object);
    this.picture.refresh();
    this.#mark(object);
    if (!object || !goesThere) return;
    const isThere = this.player.visit(object.view).then(() => {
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
    this.outbox.add({ id: newId(), undoes }, about);
    this.#enable();
    if (!view) return;
    const object =
      [...this.#objects.values()].find((each) => String(each.view) === String(view)) ??
      this.#objects.get(await get("owner", { view }).catch(() => null));
    if (object) this.choose(object);
  }

  /** It is shown only once it has been saved. An acceptance takes the name that was typed. */
  judge(verdict, name = null) {
    const object = this.chosen;
    if (!object) return;
    const typed = takeName();
    this.say({ view: object.view, verdict, class: name ?? (verdict === "accepted" ? typed : null) }, nameOf(object));
    if (verdict) this.move(1);
  }

  /** A target that the detector missed. It is chosen once it has been saved. */
  mark(where) {
    this.#isMarking = true;
    this.say({ ...where, class: takeName() }, "a new mark");
  }

  /** One review, which one undo takes back. `about` names it to the user. */
  say(review, about) {
    const id = newId();
    this.#given.push({ id, view: review.view, about });
    this.outbox.add({ id, ...review }, about);
    this.#enable();
  }

  #rejectAll(objects) {
    this.say({ views: objects.map((each) => each.view), verdict: "rejected" }, counted(objects.length, "find"));
  }

  async #sort() {
    if (byId("order").value === "colour") this.#colours = await get("colours", {}, 600000).catch(() => ({}));
    this.#show();
  }

  #mark = newestWins(async (object) => {
    this.player.marked = object ? await get("sightings", { view: object.view, run: this.player.run }).catch(() => []) : [];
    this.player.paint();
  });

  #apply(reviews) {
    const marks = Object.values(reviews).map(([, , more]) => more).filter((more) => more?.id !== undefined);
    const added = marks.filter(({ id }) => !this.#objects.has(id));
    for (const given of added) this.#objects.set(given.id, { given });
    for (const [id, object] of this.#objects) {
      const [review, name, more] = reviews[id] ?? [null, object.given.class];
      if (object.given.marked && !reviews[id]) this.#objects.delete(id);
      Object.assign(object, object.given, more, { review, class: name });
    }
    if (this.chosen?.marked && !this.#objects.has(this.chosen.id)) this.choose(null);
    if (this.#isMarking && added.length) {
      this.#isMarking = false;
      this.choose(this.#objects.get(added.at(-1).id), false);
    }
    byId("gpx").hidden = ![...this.#objects.values()].some((each) => each.lat !== null);
    this.#show();
    this.picture.refresh();

    const drawn = JSON.stringify(Object.values(reviews).flatMap(([, , more]) => more?.drawn ?? []));
    if (drawn !== (this.#drawn || "[]") && this.picture.frame) this.player.reload();
    this.#drawn = drawn;
  }

  #show() {
    const [all, which] = [[...this.#objects.values()], byId("which").value];
    const isWanted = (each) => !which || (which === "brief" ? isBrief(each) : (each.review ?? "none") === which);
    const shown = ordered(this.filters.objects(all).filter(isWanted), byId("order").value, this.#colours);
    const hidden = all.filter((each) => this.filters.isInArea(each)).length;
    Object.assign(byId("unhide"), { hidden: !this.filters.areas.length, textContent: `Show the ${counted(hidden, "hidden find")}` });
    this.grid.show(shown);
    const isAccepted = which === "accepted";
    byId("gpx").search = isAccepted ? "accepted=true" : "";
    byId("gpx").textContent = isAccepted ? "GPX: accepted" : "GPX";
    if (this.isCounted) this.gallery.show(shown, title(shown, all));
    const chosen = this.#objects.get(this.chosen?.id);
    const pinned = shown.filter((each) => !isBrief(each) && each !== chosen);
    this.details.show(chosen ?? null, this.#count);
    this.map.setObjects(chosen ? [chosen, ...pinned] : pinned);
    this.#enable();
  }

  #enable() {
    for (const id of ["rename", "close-in", "redraw", "last-sighting", "next-sighting"]) byId(id).disabled = !this.chosen;
    byId("accept").disabled = byId("reject").disabled = !(this.chosen && this.#isInSight);
    byId("clear").disabled = !this.chosen?.review;
    byId("undo").disabled = byId("grid-undo").disabled = !this.#given.length;
    byId("mark").disabled = byId("open-grid").disabled = !this.isCounted;
    byId("move-pin").disabled = this.chosen?.lat == null;
  }
}

function takeName() {
  const typed = byId("rename").value.replace(/[\s\p{Cc}]+/gu, " ").trim();
  byId("rename").value = "";
  return typed || null;
}

const newId = () => crypto.getRandomValues(new Uint32Array(3)).reduce((text, part) => text + part.toString(36), "");

function title(shown, all) {
  const [some, total] = [shown, all].map((objects) => objects.filter((each) => !isBrief(each)).length);
  const brief = shown.length - some;
  return `${some < total ? `${some} of ` : ""}${counted(total, "object")}${brief ? `, and ${brief} seen briefly` : ""}`;
}
