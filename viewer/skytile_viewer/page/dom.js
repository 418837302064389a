// Names from files and models only ever reach the page as text nodes.

const DOUBLE_TAP_MS = 500;
const DOUBLE_TAP_PX = 30;

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A paragraph that is hidden while it has no text. */
export function tell(id, text) {
  Object.assign(byId(id), { textContent: text ?? "", hidden: !text });
}

export function setStatus(text, tone = "") {
  const status = byId("status");
  if (status.textContent !== text) Object.assign(status, { textContent: text, className: tone });
}

/** Red, green and blue, as `--annotate` draws the class. */
export function classRgb(classId) {
  const hue = ((0.3 + classId * 0.618) % 1) * 6;
  return [5, 3, 1].map((n) => {
    const k = (n + hue) % 6;
    return Math.round(255 * (1 - 0.75 * Math.max(0, Math.min(k, 4 - k, 1))));
  });
}

export const classColour = (classId) => (classId < 0 ? "#ddd" : `rgb(${classRgb(classId)})`);

export const counted = (count, word) => `${count.toLocaleString("en")} ${word}${count === 1 ? "" : "s"}`;

export function clock(seconds) {
  const tenths = Math.round(Math.max(0, seconds) * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export async function loadImage(src) {
  const image = element("img", { src });
  await new Promise((resolve, reject) => Object.assign(image, { onload: resolve, onerror: reject }));
  return image;
}

/** The second tap of a double tap on one of these does nothing, whatever has moved under the finger since. */
export function ignoreDoubleTaps(selector) {
  let last = null;
  const onClick = (event) => {
    if (!event.detail) return; // a key pressed it
    const isSecond =
      last &&
      event.timeStamp - last.timeStamp < DOUBLE_TAP_MS &&
      Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < DOUBLE_TAP_PX;
    last = isSecond || event.target.closest(selector) ? event : null;
    if (!isSecond) return;
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("click", onClick, { capture: true });
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
