// Opens the page, and ties the mouse and the keyboard to the commands.

import { ask, inTurn, shown } from "./api.js";
import { click, commands, relabel } from "./commands.js";
import { $ } from "./dom.js";
import { map, openMap } from "./map.js";
import { openPanel, refresh, state } from "./panel.js";
import { current } from "./tools.js";

const keys = { Delete: "reject", Backspace: "reject" };
const ANYWHERE = ["hide", "cancel"];

for (const button of document.querySelectorAll("button")) {
  if (button.dataset.key) keys[button.dataset.key] = button.id;
  button.onclick = (event) => {
    if (event.detail) $("map").focus(); // After a mouse click, Enter and the arrows belong to the map.
    commands[button.id]();
  };
}

function commandFor(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (key === "z" && event.shiftKey) return "redo";
  if (event.altKey || ((event.ctrlKey || event.metaKey) && !"zy".includes(key))) return null;
  return keys[key];
}

function onKey(event) {
  if (event.target.matches("input:not([type=range], [type=checkbox])")) {
    if (event.key === "Enter" && event.target.id === "label") relabel(event.target.value);
    if (event.key === "Enter" || event.key === "Escape") $("map").focus();
    return;
  }
  if (event.key === "Enter" && event.target.matches("button, a, select")) return;
  const name = commandFor(event);
  const label = /^[1-9]$/.test(event.key) && !event.ctrlKey && !event.metaKey && state.labels?.[event.key - 1];
  if (!label && !(name && (state.totals || ANYWHERE.includes(name)))) return;
  event.preventDefault();
  if (event.repeat && !["next", "previous", "undo", "redo"].includes(name)) return;
  label ? relabel(label) : commands[name]();
}

inTurn(async () => {
  const site = await ask("site");
  shown.survey = site.survey;
  openMap(site);
  openPanel(site);
  await refresh();
  map.on("click", ({ latlng }) => current()?.isTool || click(latlng));
  addEventListener("keydown", onKey);
  addEventListener("focus", () => refresh().catch(() => {}));
  $("map").focus();
  document.body.dataset.ready = "";
})();
