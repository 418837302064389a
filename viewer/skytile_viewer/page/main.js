import { get, reason } from "./api.js";
import { byId, ignoreDoubleTaps, setStatus, sleep } from "./dom.js";
import { Filters } from "./filters.js";
import { watch } from "./live.js";
import { MapView } from "./map.js";
import { openMemory } from "./memory.js";
import { Picture } from "./picture.js";
import { replay } from "./replay.js";

async function firstState() {
  for (; ; await sleep(500)) {
    try {
      const state = await get("state", { shown: -1 });
      if (state.run) return state;
      setStatus(state.mode === "log" ? "Waiting for the first frame" : "Waiting for the model and the camera", "wary");
    } catch (error) {
      setStatus(reason(error), "bad");
    }
  }
}

firstState().then((state) => {
  document.title = `${state.run.source} · skytile`;
  byId("source").textContent = state.run.source;
  document.body.classList.add(`is-${state.mode}`);
  document.body.classList.toggle("has-masks", state.run.task !== "detect");
  document.body.classList.toggle("is-mosaic", state.run.is_mosaic && state.mode === "log" && !!state.basemap);
  openMemory(state.log ?? state.id);
  ignoreDoubleTaps("#gallery button, #verdicts button");
  const filters = new Filters(state.run);
  const start = state.mode === "live" ? watch : replay;
  return start(state, filters, new Picture(filters), new MapView(filters, Boolean(state.basemap) || state.mode === "log"));
});
