// Building the page. Text only ever goes in as text nodes, so names that hold HTML stay names.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const terms = (pairs) =>
  pairs.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, text(value))]);

function text(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  return String(typeof value === "number" ? Number(value.toPrecision(10)) : (value ?? "–"));
}

export function showError(message) {
  $("error").textContent = message;
  $("error").hidden = !message;
}
