export class Refusal extends Error {}

export function address(route, query = {}) {
  const pairs = Object.entries(query).map(([name, value]) => [
    name,
    Array.isArray(value) ? JSON.stringify(value) : value,
  ]);
  return `api/${route}?${new URLSearchParams(pairs)}`;
}

async function ask(url, options, patienceMs) {
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), patienceMs);
  try {
    const response = await fetch(url, { ...options, signal: stop.signal });
    if (!response.ok) throw Object.assign(new Refusal(await response.text()), { status: response.status });
    return await response.json();
  } finally {
    clearTimeout(timer);
  }
}

export const get = (route, query, patienceMs = 60000) => ask(address(route, query), {}, patienceMs);

export function post(route, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return ask(address(route), options, 10000);
}

export const reason = (error) => (error instanceof Refusal ? error.message : "skytile does not answer.");

/** One call of `work` runs at a time. Of those that come meanwhile, only the newest is made. */
export function newestWins(work) {
  let waiting = null;
  let running = null;
  async function drain() {
    try {
      while (waiting) {
        const args = waiting;
        waiting = null;
        await work(...args);
      }
    } finally {
      running = null;
    }
  }
  return (...args) => {
    waiting = args;
    return (running ??= drain());
  };
}
