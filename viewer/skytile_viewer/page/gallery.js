import { byId, element } from "./dom.js";
import { remember } from "./memory.js";

const PAGE = 60;
const MARKS = { accepted: "✓ ", rejected: "✗ " };

/** Crops of objects, a page at a time. */
export class Gallery {
  objects = [];
  chosen = null;
  onChoose = () => {};
  #page = 0;
  #cards = new Map();

  /** `cropOf` gives the addresses of an object's pictures. */
  constructor(cropOf) {
    this.cropOf = cropOf;
    this.#page = remember("page", () => this.#page) ?? 0;
    byId("page-back").onclick = () => this.#turn(this.#page - 1);
    byId("page-forward").onclick = () => this.#turn(this.#page + 1);
  }

  show(objects, title) {
    this.objects = objects;
    byId("gallery-title").textContent = title;
    this.#turn(this.#page);
  }

  choose(object) {
    this.chosen = object;
    const at = this.objects.indexOf(object);
    this.#turn(at < 0 ? this.#page : Math.floor(at / PAGE));
    const [card, box] = [this.#cards.get(object), byId("gallery")];
    if (!card) return;
    // Not scrollIntoView, which on a phone would move the picture out of sight.
    const lowest = card.offsetTop + card.offsetHeight - box.clientHeight;
    box.scrollTop = Math.min(Math.max(box.scrollTop, lowest), card.offsetTop);
    const leftmost = card.offsetLeft + card.offsetWidth - box.clientWidth;
    box.scrollLeft = Math.min(Math.max(box.scrollLeft, leftmost), card.offsetLeft);
  }

  #turn(page) {
    const pages = Math.ceil(this.objects.length / PAGE);
    this.#page = Math.max(0, Math.min(page, pages - 1));
    const shown = this.objects.slice(this.#page * PAGE, (this.#page + 1) * PAGE);
    this.#cards = new Map(shown.map((each) => [each, this.#cards.get(each) ?? this.#card(each)]));
    for (const [object, card] of this.#cards) {
      card.className = object.review ?? "";
      card.setAttribute("aria-pressed", object === this.chosen);
      fillCard(card, object, this.cropOf(object));
    }
    const [cards, box] = [[...this.#cards.values()], byId("gallery")];
    if (cards.length !== box.children.length || cards.some((card, at) => card !== box.children[at])) {
      box.replaceChildren(...cards);
    }
    byId("pager").hidden = pages < 2;
    byId("page").textContent = `${this.#page + 1}/${pages}`;
    showFacts(this.chosen);
  }

  #card(object) {
    return newCard(() => this.onChoose(object));
  }
}

export const newCard = (onclick) => element("button", { onclick }, element("div", { className: "crops" }), element("span"), element("span"));

/** `crops` are its pictures' addresses. */
export function fillCard(card, object, crops) {
  const shown = [...card.firstChild.children].map((image) => image.getAttribute("src"));
  if (String(shown) !== String(crops)) {
    card.firstChild.replaceChildren(...crops.map((src) => element("img", { loading: "lazy", alt: "", src })));
  }
  card.classList.toggle("brief", isBrief(object));
  card.title = `${factsOf(object)}${placeOf(object)}`;
  card.children[1].textContent = `${MARKS[object.review] ?? ""}${isBrief(object) ? "brief: " : ""}${object.class}`;
  const found = object.marked ? "marked" : object.score.toFixed(2);
  card.children[2].textContent = `${object.id < 0 ? "new" : `#${object.id}`} · ${found}${object.note ? " ✎" : ""}`;
}

/** A find of a run that a search has not finished has no number yet. */
export const numberOf = (object) => (object.id < 0 ? "(new)" : object.id);
export const nameOf = (object) => `${object.class} ${numberOf(object)}`;

/** It is neither counted nor mapped. */
export const isBrief = (object) => object.confirmed === false && object.review !== "accepted";

/** Written only when they change, so that the coordinates can be selected and copied. */
function showFacts(object) {
  const [facts, place] = object ? [factsOf(object), placeOf(object)] : ["Choose an object.", ""];
  if (byId("facts").textContent !== facts + place) byId("facts").replaceChildren(facts, element("b", {}, place));
}

function factsOf(object) {
  const { score, sightings, review, path } = object;
  const parts = [
    nameOf(object),
    review ?? "not reviewed",
    object.marked ? "marked" : `score ${score.toFixed(2)}`,
    sightings && `in ${sightings} frame${sightings > 1 ? "s" : ""}`,
    object.length_m && `${object.length_m.toFixed(1)} × ${object.width_m.toFixed(1)} m`,
    object.pinned && "pin moved",
    isBrief(object) && "too brief to count",
  ];
  return `${parts.filter(Boolean).join(" · ")} · ${path?.length ? "moving, last at " : ""}`;
}

const placeOf = ({ lat, lon, radius_m: radius }) =>
  lat == null ? "no position" : `${lat.toFixed(6)}, ${lon.toFixed(6)} ±${Math.ceil(radius)} m`;
