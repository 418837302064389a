import { Refusal, post, reason } from "./api.js";
import { byId } from "./dom.js";

const PREFIX = "skytile-unsaved-";

/** Reviews on their way to the disk. The browser keeps each until it is there, through reloads too. */
export class Outbox {
  onSaved = () => {};
  #waiting = new Map();
  #failure = null;
  #isSending = false;

  /** `log` tells this run from others that were served at the same address. */
  constructor(log, source) {
    Object.assign(this, { log, source });
    try {
      const kept = Object.entries(localStorage).filter(([key]) => key.startsWith(PREFIX));
      const letters = kept.map(([key, text]) => [key, JSON.parse(text)]);
      this.#waiting = new Map(letters.sort(([, a], [, b]) => a.at - b.at));
    } catch {}
    if (this.#due.length) this.#failure = "The objects have not been counted yet.";
    byId("discard").onclick = () => {
      this.#stranded.forEach(([key]) => this.#forget(key));
      this.#tell();
    };
    this.#tell();
  }

  /** `about` names the object to the user. */
  add(review, about) {
    const at = Math.max(Date.now(), ...[...this.#waiting.values()].map((each) => each.at + 1));
    const [key, letter] = [PREFIX + review.id, { review: { ...review, log: this.log }, about, source: this.source, at }];
    this.#waiting.set(key, letter);
    try {
      localStorage.setItem(key, JSON.stringify(letter));
    } catch {}
    this.#tell();
    if (!this.#failure) this.send();
  }

  get #due() {
    return [...this.#waiting].filter(([, each]) => each.review.log === this.log && !each.refusal);
  }

  /** Those that cannot be sent from here. */
  get #stranded() {
    return [...this.#waiting].filter(([, each]) => each.review.log !== this.log || each.refusal);
  }

  /** In order, so that an undo never overtakes its review. After a failure it waits to be called again. */
  async send() {
    if (this.#isSending) return;
    this.#isSending = true;
    for (let isOpen = true; isOpen && this.#due.length; this.#tell()) {
      const [[key, letter]] = this.#due;
      try {
        const reviews = await post("reviews", letter.review);
        this.#forget(key);
        this.#failure = null;
        this.onSaved(reviews);
      } catch (error) {
        isOpen = error instanceof Refusal && [400, 409].includes(error.status);
        if (isOpen) letter.refusal = error.message;
        this.#failure = isOpen ? null : reason(error);
      }
    }
    this.#isSending = false;
  }

  #forget(key) {
    this.#waiting.delete(key);
    try {
      localStorage.removeItem(key);
    } catch {}
  }

  #tell() {
    const [due, stranded] = [this.#failure ? this.#due : [], this.#stranded];
    const texts = [];
    if (due.length) texts.push(`Not saved: the review of ${named(due)}. ${this.#failure} It will be sent again.`);
    if (stranded.length) {
      const { refusal, source } = stranded.at(-1)[1];
      const why = refusal ?? `It is of another run, on ${source}, and will be sent when that is shown here again.`;
      texts.push(`Not saved: the review of ${named(stranded)}. ${why}`);
    }
    if (byId("unsaved").textContent !== texts.join(" ")) byId("unsaved").textContent = texts.join(" ");
    byId("alert").hidden = !texts.length;
    byId("discard").hidden = !stranded.length;
  }
}

function named(letters) {
  const names = [...new Set(letters.map(([, each]) => each.about))];
  return names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
}
