import { Refusal, get } from "./api.js";
import { byId, element, setStatus, sleep } from "./dom.js";
import { showWarnings } from "./filters.js";
import { Gallery } from "./gallery.js";
import { remember } from "./memory.js";

const STALE_S = 2;
const PATIENCE_MS = 5000;
const MOST_OBJECTS = 5000;

/** The page beside a run that is going on. */
export async function watch(state, filters, picture, map) {
  const [id, objects] = [state.id, new Map()];
  const gallery = new Gallery((object) => [object.crop ?? "page/no-picture.svg"]);
  let [heard, inReadings, failure, isSucceeded] = [0, [], null, false];
  let chosenId = remember("chosen", () => chosenId);

  function showObjects() {
    const shown = filters.objects([...objects.values()]).reverse();
    const chosen = objects.get(chosenId) ?? null;
    gallery.chosen = chosen;
    map.chosenId = picture.chosenId = chosen?.id;
    const count = shown.length < objects.size ? `${shown.length} of ${objects.size}` : objects.size;
    gallery.show(shown, objects.size ? `Newest finds: ${count}` : "No finds yet");
    map.setObjects(chosen && !shown.includes(chosen) ? [chosen, ...shown] : shown);
    picture.refresh();
  }

  /** An object's card and its pin are one record, so they cannot disagree. */
  function update(facts) {
    if (facts.joined === undefined) return objects.set(facts.id, Object.assign(objects.get(facts.id) ?? {}, facts));
    if (chosenId === facts.id) chosenId = facts.joined;
    return objects.delete(facts.id);
  }

  function showState() {
    const ageS = (state.age_s ?? Infinity) + (performance.now() - heard) / 1000;
    const isStale = ageS > Math.max(STALE_S, (3 * (picture.frame?.ms ?? 0)) / 1000);
    const age = Number.isFinite(ageS) ? ` The picture is ${Math.round(ageS)} s old.` : "";
    const { ended } = state.run;
    byId("next-run").hidden = !(ended || isSucceeded);
    if (isSucceeded) setStatus("A new run has begun. These finds are of the one before.", "wary");
    else if (ended === "complete" || ended === "stopped") setStatus(`The run has ended: ${ended}.`, "wary");
    else if (ended) setStatus(`The run has ended early: ${ended}`, "bad");
    else if (failure instanceof Refusal) setStatus(`Stale. ${failure.message}`, "bad");
    else if (failure || (isStale && performance.now() - heard > 2500)) {
      setStatus(`Stale: skytile does not answer. The link is down, or the run has ended.${age}`, "bad");
    } else if (!picture.frame) setStatus("Waiting for the first frame", "wary");
    else if (isStale) setStatus(`Stale: no new frame.${age}`, "bad");
    else setStatus("Live", "good");
    const isPast = Boolean(ended || failure || isSucceeded) || performance.now() - heard > 2500;
    document.body.classList.toggle("is-stale", Boolean(picture.frame) && (isPast || isStale));
    const known = [state, picture.frame, isPast, isStale];
    if (known.some((each, at) => each !== inReadings[at])) showReadings(...known);
    inReadings = known;
  }

  async function take() {
    heard = performance.now();
    if (state.frame) await picture.show(state.frame);
    state.objects.forEach(update);
    state.finds.filter((find) => objects.has(find.id)).forEach(update);
    for (const oldest of objects.keys()) if (objects.size > MOST_OBJECTS) objects.delete(oldest);
    map.extendFlight(state.path);
    map.setAircraft(picture.frame?.pose);
    if (state.finds.length || state.objects.length) showObjects();
    byId("map-note").textContent = mapNote(map, picture.frame);
    showWarnings(state.run.warnings);
    showState();
  }

  picture.objectOf = (objectId) => objects.get(objectId);
  gallery.onChoose = map.onChoose = picture.onChoose = (object) => {
    chosenId = object.id;
    showObjects();
    gallery.choose(object);
    map.choose(object);
  };
  // Asked first, since a reload with nobody to answer would take the finds away.
  byId("next-run").onclick = async ({ target }) => {
    const next = await get("state", { shown: -1 }, PATIENCE_MS).catch((error) => error);
    if (next instanceof Refusal) target.textContent = "Next run: open its own address";
    else if (next.id && next.id !== id) location.reload();
    else target.textContent = "Next run: none yet";
  };
  filters.addEventListener("change", showObjects);
  showObjects();
  await take();
  setInterval(showState, 250);
  while (!state.run.ended) {
    if (document.hidden) await new Promise((seen) => document.addEventListener("visibilitychange", seen, { once: true }));
    try {
      const next = await get("state", { shown: state.shown, since: state.since, cropped: state.cropped }, PATIENCE_MS);
      isSucceeded = next.id !== id;
      if (isSucceeded) return objects.size ? showState() : location.reload();
      [state, failure] = [next, null];
      await take();
    } catch (error) {
      failure = error;
      await sleep(1000);
    }
  }
}

function mapNote(map, frame) {
  if (!frame) return "";
  if (!map.bounds) return "There is no map, since the frames have no position.";
  return "Positions in flight are rough, and an object may be shown twice. The run log gives better ones afterwards.";
}

/** What is no longer known is not shown. */
function showReadings({ fps, readings, link }, frame, isPast, isStale) {
  const number = (value, digits, unit, lacking = "-") => (value == null ? lacking : `${value.toFixed(digits)} ${unit}`);
  const hasFix = !isStale && frame?.pose?.lat != null;
  const rows = [
    ["Rate", number(isStale ? null : fps, 1, "fps")],
    ["Detection", number(isStale ? null : frame?.ms, 0, "ms")],
    ["Latency", number(isStale ? null : frame?.age_ms, 0, "ms")],
    ["Heat", number(readings.temperature_c, 0, readings.throttled ? "°C, throttled" : "°C", "no sensor"), readings.throttled],
    ["Power", number(readings.watts, 1, "W", "no sensor")],
    link === null
      ? ["Pose link", hasFix ? "from a file" : "none"]
      : ["Pose link", link ? (hasFix || isStale ? "up" : "no position") : "down", !link || !(hasFix || isStale)],
  ];
  byId("readings").replaceChildren(
    ...rows.map(([name, value, isBad]) =>
      element("div", { className: isBad && !isPast ? "bad" : "" }, element("dt", {}, name), element("dd", {}, isPast ? "-" : value)),
    ),
  );
}
