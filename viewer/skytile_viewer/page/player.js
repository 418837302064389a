import { get, newestWins, reason } from "./api.js";
import { byId, element, sleep, tell } from "./dom.js";
import { remember } from "./memory.js";
import { FALSE, MISSED } from "./picture.js";
import { sharpContext } from "./surface.js";

const STILL_MS = 500;

/** Steps, plays and scrubs through a log's lines, over a timeline of its boxes. */
export class Player {
  /** The number of the run that is shown. */
  run = 0;
  line = 0;
  /** The line that was last asked for, which may have been a dropped one. */
  wanted = 0;
  /** The lines in which the chosen object was seen. */
  marked = [];
  onShow = () => {};
  onOpen = () => {};
  #state = { lines: 0 };
  #counts = null;
  #playing = null;
  /** The errors of the shown frame that `skip` has yet to bring into view. */
  #tour = { line: null, rows: [] };

  constructor(filters, picture, run) {
    Object.assign(this, { filters, picture });
    this.run = remember("run", () => this.run) ?? run;
    byId("run").onchange = async ({ target }) => {
      target.blur();
      await this.#open(Number(target.value));
      this.goTo(0, 1);
    };
    const scrub = byId("scrub");
    scrub.oninput = () => this.goTo(scrub.valueAsNumber, 1);
    this.line = this.wanted = remember("line", () => this.line) ?? 0;
    const box = byId("timeline-box");
    box.onpointerdown = (event) => {
      box.setPointerCapture(event.pointerId);
      if (event.pointerType !== "touch") this.#point(event); // a finger may be about to scroll the page
    };
    box.onpointermove = box.onpointerup = (event) => box.hasPointerCapture(event.pointerId) && this.#point(event);
    filters.addEventListener("change", () => this.recount());
    filters.addEventListener("change", () => (this.#tour.line = null));
    new ResizeObserver(() => this.recount()).observe(byId("timeline"));
  }

  get last() {
    return Math.max(0, this.#state.lines - 1);
  }

  /** A page that stands at the end of a growing log stays there. */
  update(state) {
    this.#listRuns(state.runs ?? []);
    if (state.number !== this.run) return;
    const [before, isAtEnd] = [this.#state, this.#state.lines > 1 && this.wanted >= this.last];
    this.#state = state;
    byId("scrub").max = this.last;
    if (state.lines !== before.lines || state.version !== before.version) this.recount();
    if (state.lines > before.lines && isAtEnd) this.#fetch(this.last, -1);
    else if (state.lines && (!this.picture.frame || state.version !== before.version)) {
      this.#fetch(this.line, this.picture.frame ? 0 : 1);
    }
  }

  /** With a `way`, frames that were dropped are passed over. */
  goTo(line, way = 0) {
    this.pause();
    return this.#fetch(line, way);
  }

  /** To the frame of a sighting, in whichever run. */
  async visit(view) {
    await this.#open(view[6] ?? 0);
    return this.goTo(view[0]);
  }

  /** The same frame, with the boxes that it has now. */
  reload() {
    return this.#show(this.line, 0);
  }

  step(count) {
    return this.goTo(this.line + count, Math.sign(count));
  }

  /** To the next line that has "boxes", or "errors". Zoomed in, it first goes to each error of this frame. */
  async skip(of, step) {
    if (of === "errors" && this.#tour.line === this.line && this.#tour.step === step && this.#turnToNext()) return;
    const line = await get("next", { ...this.filters.query, of, step, line: this.line, run: this.run }).catch(() => null);
    if (line === null) {
      if (this.#counts) tell("picture-note", `No ${step > 0 ? "later" : "earlier"} frame has ${of}.`);
      return;
    }
    await this.goTo(line);
    const rows = this.picture.rowsOf(of);
    if (rows.length && !this.picture.shows(rows[0])) this.picture.turnTo(rows[0]);
    const left = of === "errors" ? rows.filter((row) => !this.picture.shows(row)) : [];
    this.#tour = { line: this.line, step, rows: left };
  }

  pause() {
    this.#playing = null;
    byId("play").textContent = "Play";
  }

  /** At the run's own pace, leaving out the frames that cannot be fetched in time. */
  async toggle() {
    if (this.#playing) return this.pause();
    const { seconds, is_stills: isStills } = this.#state;
    const lineMs = isStills || !(seconds > 0) ? STILL_MS : (1000 * seconds) / this.last;
    const mine = (this.#playing = { from: this.wanted < this.last ? this.line : 0, at: performance.now() });
    byId("play").textContent = "Pause";
    for (let line = mine.from; this.#playing === mine; ) {
      await this.#fetch(line, 1);
      if (line >= this.last) break;
      await sleep(Math.min(mine.at + (this.line + 1 - mine.from) * lineMs - performance.now(), isStills ? Infinity : 2000));
      const due = isStills ? 0 : mine.from + Math.floor((performance.now() - mine.at) / lineMs);
      line = Math.min(Math.max(line + 1, this.line + 1, due), this.last);
    }
    if (this.#playing === mine) this.pause();
  }

  recount = newestWins(async () => {
    const bins = Math.max(1, Math.min(this.#state.lines, Math.floor(byId("timeline").clientWidth / 3), 2000));
    this.#counts = await get("timeline", { ...this.filters.query, bins, run: this.run }).catch(() => null);
    this.paint();
  });

  paint() {
    const canvas = byId("timeline");
    const [context, width, height] = [sharpContext(canvas), canvas.clientWidth, canvas.clientHeight - 5];
    const { boxes = [], missed = [], false: wrong = [] } = this.#counts ?? {};
    const most = Math.max(1, ...boxes.map((count, at) => count + (missed[at] ?? 0)));
    const bar = (at, below, count, colour) => {
      const [side, tall] = [width / boxes.length, count ? Math.max(2, (height * count) / most) : 0];
      context.fillStyle = colour;
      context.fillRect(at * side, height - (height * below) / most - tall, side - (side > 5), tall);
    };
    boxes.forEach((count, at) => {
      bar(at, 0, count, "#8c959f");
      bar(at, 0, wrong[at], FALSE);
      bar(at, count, missed[at], MISSED);
    });
    context.fillStyle = "#1f6feb";
    const side = width / this.#state.lines;
    this.marked.forEach((line) => context.fillRect(line * side, height + 1, Math.max(2, side), 4));
    context.fillStyle = getComputedStyle(canvas).color;
    context.fillRect((this.line + 0.5) * side - 1.5, 0, 3, canvas.clientHeight);
  }

  async #open(run) {
    if (run === this.run) return;
    this.run = byId("run").value = run;
    const state = await get("state", { run }).catch(() => null);
    if (state?.number !== this.run) return;
    this.#state = state;
    byId("scrub").max = this.last;
    this.recount();
    this.onOpen();
  }

  #listRuns(runs) {
    const list = byId("run");
    if (list.length === runs.length) return;
    list.replaceChildren(...runs.map(([value, title]) => element("option", { value }, title)));
    Object.assign(list, { value: this.run, hidden: false });
  }

  #turnToNext() {
    const row = this.picture.isMoved && this.#tour.rows.shift();
    if (row) this.picture.turnTo(row);
    this.#tour.rows = this.#tour.rows.filter((each) => !this.picture.shows(each));
    return Boolean(row);
  }

  /** A bar may stand for many frames, and opens the first that it counts. */
  #point(event) {
    const { left, width } = byId("timeline").getBoundingClientRect();
    const partOf = (count) => Math.max(0, Math.min(Math.floor((count * (event.clientX - left)) / width), count - 1));
    const first = this.#counts?.first[partOf(this.#counts.first.length)] ?? -1;
    const line = first < 0 ? partOf(this.#state.lines) : first;
    if (line !== this.wanted || this.#playing) this.goTo(line, 1);
  }

  #fetch(line, way) {
    this.line = this.wanted = byId("scrub").value = Math.max(0, Math.min(line, this.last));
    this.paint();
    return this.#show(this.line, way);
  }

  #show = newestWins(async (line, step) => {
    try {
      const frame = await get("frame", { line, step, run: this.run });
      if (!frame) return;
      if (this.line === line) this.line = byId("scrub").value = frame.line;
      this.paint();
      await this.picture.show(frame);
      this.onShow(frame);
    } catch (error) {
      this.pause();
      tell("picture-note", `This is still the frame from before. ${reason(error)}`);
    }
  });
}
