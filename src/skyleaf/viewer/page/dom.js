// Building the page. Text only ever goes in as text nodes, so names that hold HTML stay names.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const terms = (pairs) =>
  pairs.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, text(name, value))]);

const POSITIONS = ["x", "y", "longitude", "latitude"];

function text(name, value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  const isMeasure = typeof value === "number" && !Number.isInteger(value) && !POSITIONS.includes(name);
  return String(isMeasure ? Number(value.toPrecision(5)) : (value ?? "–"));
}

export function showError(message) {
  $("error").textContent = message;
  $("error").hidden = !message;
}
