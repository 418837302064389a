import { get, reason } from "./api.js";
import { byId, counted, element, setStatus, sleep } from "./dom.js";
import { showWarnings } from "./filters.js";
import { Outbox } from "./outbox.js";
import { Player } from "./player.js";
import { Review } from "./review.js";

/** The page of a run log, which may still be growing. */
export async function replay(state, filters, picture, map) {
  const player = new Player(filters, picture, state.number);
  const outbox = new Outbox(state.log, state.run.source);
  const review = new Review(filters, picture, map, player, outbox);
  player.onShow = (frame) => map.setAircraft(frame.pose);
  document.body.classList.toggle("has-labels", state.has_labels);
  bind(controls(player, review, picture, filters));

  const { id, log } = state;
  for (let known = {}; ; ) {
    try {
      if (state.id !== id || state.log !== log) return location.reload();
      showState(state);
      filters.extend(state.run.classes);
      player.update(state);
      if (state.counts !== known.counts) await review.load(state.counts);
      else if (state.reviews !== known.reviews) await review.reloadReviews();
      if (review.isCounted) outbox.send();
      byId("so-far").hidden = !(review.isCounted && state.is_behind);
      if (!review.isCounted) byId("gallery-title").textContent = state.is_reading ? "Counting the objects…" : "Not counted";
      known = state;
    } catch (error) {
      setStatus(reason(error), "bad");
    }
    state = await nextState(state.is_reading || state.number !== player.run ? 200 : 1000, player);
  }
}

async function nextState(afterMs, player) {
  for (await sleep(afterMs); ; await sleep(1000)) {
    try {
      return await get("state", { run: player.run }, 10000);
    } catch (error) {
      setStatus(reason(error), "bad");
    }
  }
}

function showState({ run, lines, done, is_growing: isGrowing }) {
  const frames = counted(lines, "frame");
  if (done && done[0] < done[1]) setStatus(`${done[0]} of ${counted(done[1], "run")} done`, "wary");
  else if (done) setStatus(counted(done[1], "run"));
  else if (run.ended === "complete") setStatus(frames);
  else if (run.ended === "stopped") setStatus(`${frames}; the run was stopped`, "wary");
  else if (run.ended) setStatus(`${frames}; the run ended early: ${run.ended}`, "bad");
  else if (isGrowing) setStatus(`${frames}; still being written`, "good");
  else setStatus(`${frames}; the run has no ending, so it was cut off or is waiting`, "wary");
  showWarnings(run.warnings);
}

/** Each row has its keys, what they do, and for each key a button's id and the action. */
function controls(player, review, picture, filters) {
  const pair = (keys, act, buttons = []) => keys.map((key, at) => [key, buttons[at], (event) => act(2 * at - 1, event)]);
  const once = (act) => (event) => event.repeat || act();
  const tool = (name) => once(() => review.tools.toggle(name));
  const digits = filters.classes.slice(0, 9).map((name, at) => [`${at + 1}`, null, once(() => review.judge("accepted", name))]);
  return [
    ["← →", "Step; ten frames with Shift", pair(["ArrowLeft", "ArrowRight"], (way, event) => player.step(way * (event.shiftKey ? 10 : 1)), ["back", "forward"])],
    ["PgUp PgDn", "A twentieth of the run", pair(["PageUp", "PageDown"], (way) => player.step(way * Math.ceil(player.last / 20)))],
    ["Home End", "The first frame, and the last", pair(["Home", "End"], (way) => player.goTo(way < 0 ? 0 : player.last, -way))],
    ["Space", "Play, or pause", [[" ", "play", once(() => player.toggle())]]],
    ["[ ]", "To a frame with boxes", pair(["[", "]"], (way) => player.skip("boxes", way), [null, "next-boxes"])],
    ["Q E", "To a miss or a false box, with --labels", pair(["q", "e"], (way) => player.skip("errors", way), ["last-error", "next-error"])],
    ["K J", "The object before, and the next", pair(["k", "j"], (way) => review.move(way))],
    [", .", "Through the object's frames", pair([",", "."], (way) => review.stepSighting(way), ["last-sighting", "next-sighting"])],
    ["A", "Accept the object", [["a", "accept", once(() => review.judge("accepted"))]]],
    ["R", "Reject it", [["r", "reject", once(() => review.judge("rejected"))]]],
    ["1 to 9", `Accept it as ${filters.classes.slice(0, 9).join(", ")}`, digits],
    ["N", "Accept it under a name that you type", [["n", null, () => byId("rename").focus()]]],
    ["M", "Mark what the detector missed", [["m", "mark", tool("mark")]]],
    ["B", "Draw the object's box again", [["b", "redraw", tool("redraw")]]],
    ["P", "Move its pin", [["p", "move-pin", tool("move-pin")]]],
    ["T", "Type its note", [["t", null, () => byId("note").focus()]]],
    ["G", "A grid, to reject many at once", [["g", null, () => byId("open-grid").click()]]],
    ["H", "Hide the finds in an area", [["h", "hide", tool("hide")]]],
    ["Esc", "Put the tool down", [["Escape", null, () => review.tools.drop()]]],
    ["X", "Clear its verdict, whoever gave it", [["x", "clear", once(() => review.chosen?.review && review.judge(null))]]],
    ["U", "Undo your last review", [["u", "undo", once(() => review.undo())]]],
    ["- +", "Zoom", [...pair(["-", "+"], (way) => picture.zoom(2 ** way)), ["=", null, () => picture.zoom(2)]]],
    ["Z 0", "Close in on the object; show the whole frame", [["z", "close-in", () => review.closeIn()], ["0", null, () => picture.fit()]]],
    ["W", "The windows that ran", [["w", null, () => byId("windows").click()]]],
    ["?", "These keys", [["?", "show-keys", () => byId("keys").showModal()]]],
  ];
}

function bind(rows) {
  const [actions, dialog] = [new Map(), byId("keys")];
  for (const [keys, meaning, bindings] of rows) {
    dialog.firstChild.append(element("tr", {}, element("th", {}, keys), element("td", {}, meaning)));
    for (const [key, button, act] of bindings) {
      actions.set(key.toLowerCase(), act);
      if (button) byId(button).onclick = act;
    }
  }
  dialog.lastChild.onclick = () => dialog.close();
  // After a click, the keys are the player's again. A control that was reached with Tab keeps its own.
  document.addEventListener("click", (event) => event.detail && event.target.closest("button, #conf, label")?.blur());
  for (const list of ["which", "order", "form"].map(byId)) {
    list.onpointerdown = () => list.addEventListener("change", () => list.blur(), { once: true });
  }
  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    const isOwn =
      target.matches("#rename, #note") ||
      document.querySelector("dialog[open]") ||
      (target.matches("#conf, select") && key.length > 1) ||
      (key === " " && target.matches("button, summary, select, [type=checkbox]"));
    const act = actions.get(key?.toLowerCase());
    if (!act || isOwn || event.metaKey || (event.ctrlKey !== event.altKey && !event.getModifierState("AltGraph"))) return;
    event.preventDefault();
    act(event);
  });
}
