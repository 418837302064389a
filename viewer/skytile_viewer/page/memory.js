// What a tab shows outlives a reload. A browser may refuse to store anything, and the page works without.

const parts = new Map();
let scope = null;
let before = {};

/** Only what was kept for this run comes back. */
export function openMemory(run) {
  scope = `skytile-${run}`;
  try {
    before = JSON.parse(sessionStorage.getItem(scope)) ?? {};
  } catch {}
  addEventListener("pagehide", keep);
  document.addEventListener("visibilitychange", keep);
}

/** Returns what `read` gave when the page was last left. */
export function remember(name, read) {
  parts.set(name, read);
  return before[name];
}

function keep() {
  try {
    sessionStorage.setItem(scope, JSON.stringify(Object.fromEntries([...parts].map(([name, read]) => [name, read()]))));
  } catch {}
}
