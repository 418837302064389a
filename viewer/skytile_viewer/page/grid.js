import { byId, counted } from "./dom.js";
import { fillCard, newCard } from "./gallery.js";

const PAGE = 60;

/** Many crops at once, to pick the false ones and reject them together. */
export class Grid {
  #objects = [];
  #page = 0;
  #cards = new Map();
  #picked = new Set();

  constructor(cropOf, onReject, onUndo) {
    this.cropOf = cropOf;
    byId("open-grid").onclick = () => this.open();
    byId("grid-close").onclick = () => byId("grid").close();
    byId("grid-back").onclick = () => this.#turn(this.#page - 1);
    byId("grid-forward").onclick = () => this.#turn(this.#page + 1);
    byId("grid-all").onclick = () => this.#pickAll();
    byId("grid-undo").onclick = onUndo;
    byId("grid-reject").onclick = () => {
      onReject([...this.#picked]);
      this.#turn(this.#page);
    };
    new MutationObserver(() => (byId("grid-status").textContent = byId("unsaved").textContent)).observe(byId("unsaved"), { childList: true });
  }

  open() {
    byId("grid").showModal();
    this.#turn(0);
  }

  /** It has those of them that nobody has judged. */
  show(objects) {
    this.#objects = objects.filter((each) => !each.review);
    this.#paint();
  }

  #turn(page) {
    this.#page = page;
    this.#picked.clear();
    byId("grid-cards").scrollTop = 0;
    this.#paint();
  }

  /** Nothing is picked that nobody could have seen. */
  #pickAll() {
    const { top, bottom } = byId("grid-cards").getBoundingClientRect();
    for (const [object, card] of this.#cards) {
      const crops = card.firstChild.getBoundingClientRect();
      const isLoaded = [...card.firstChild.children].every((image) => image.complete && image.naturalWidth);
      if (isLoaded && crops.top >= top - 1 && crops.bottom <= bottom + 1) this.#picked.add(object);
    }
    this.#paint();
  }

  #paint() {
    if (!byId("grid").open) return;
    const pages = Math.max(1, Math.ceil(this.#objects.length / PAGE));
    this.#page = Math.max(0, Math.min(this.#page, pages - 1));
    const shown = this.#objects.slice(this.#page * PAGE, (this.#page + 1) * PAGE);
    this.#cards = new Map(shown.map((each) => [each, this.#cards.get(each) ?? newCard(() => this.#toggle(each))]));
    this.#picked = new Set(shown.filter((each) => this.#picked.has(each)));
    for (const [object, card] of this.#cards) {
      fillCard(card, object, this.cropOf(object));
      card.setAttribute("aria-pressed", this.#picked.has(object));
    }
    const [cards, box] = [[...this.#cards.values()], byId("grid-cards")];
    if (cards.length !== box.children.length || cards.some((card, at) => card !== box.children[at])) box.replaceChildren(...cards);
    byId("grid-title").textContent = `${counted(this.#objects.length, "find")} to review · ${this.#page + 1}/${pages}`;
    Object.assign(byId("grid-reject"), { textContent: `Reject ${this.#picked.size || ""}`, disabled: !this.#picked.size });
  }

  #toggle(object) {
    if (!this.#picked.delete(object)) this.#picked.add(object);
    this.#paint();
  }
}
