import { byId, tell } from "./dom.js";
import { nameOf } from "./gallery.js";

const HINTS = {
  mark: "Tap what the detector missed, or drag a box around it.",
  redraw: "Drag a new box around the object.",
  "move-pin": "Drag the pin to its true place, or tap there.",
  hide: "Drag a box over the finds to hide.",
};

const boxOf = (from, to) => [Math.min, Math.max].flatMap((end) => [0, 1].map((axis) => Math.max(0, end(from[axis], to[axis]))));

/** What is drawn on the picture or the map. Each tool is taken with its button, and lasts for one stroke. */
export class Tools {
  #taken = null;

  constructor(review, filters, picture, map) {
    Object.assign(this, { review, filters, picture, map });
    byId("unhide").onclick = () => filters.setAreas([]);
  }

  async toggle(name) {
    const isNew = name !== this.#taken && !byId(name).disabled;
    this.drop();
    if (!isNew) return;
    const { review, filters, picture, map } = this;
    const object = review.chosen;
    const give = (surface, act, isBox) => surface.takeTool((...ends) => (this.drop(), act(...ends)), isBox);
    const ownView = () => picture.frame && picture.boxes.find((box) => box.isChosen && box.view)?.view;
    review.player.pause();

    if (name === "mark") {
      give(picture, (from, to) => review.mark({ mark: [picture.frame.run ?? 0, picture.frame.line, boxOf(from, to)] }));
      if (document.body.matches(".is-mosaic")) give(map, (from, to) => review.mark({ mark_at: map.toDegrees(...to) }), false);
    } else if (name === "redraw") {
      if (!ownView()) await review.player.visit(object.view);
      give(picture, (from, to) => {
        if (ownView() && String(from) !== String(to)) review.say({ view: ownView(), box: boxOf(from, to) }, nameOf(object));
      });
    } else if (name === "move-pin") {
      give(map, (from, to) => review.say({ view: object.view, place: map.toDegrees(...to) }, nameOf(object)), false);
    } else {
      give(map, (from, to) => {
        const corners = [from, [to[0], from[1]], to, [from[0], to[1]]].map((point) => map.toDegrees(...point));
        filters.setAreas([...filters.areas, corners]);
      });
    }
    this.#taken = name;
    byId(name).setAttribute("aria-pressed", true);
    tell("hint", HINTS[name]);
  }

  drop() {
    if (this.#taken) byId(this.#taken).setAttribute("aria-pressed", false);
    this.#taken = null;
    for (const surface of [this.picture, this.map]) surface.takeTool(null);
    tell("hint", null);
  }
}
