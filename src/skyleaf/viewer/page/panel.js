// The side panel, and keeping all of the page in step with the server.

import { ask, remember, settings, shown } from "./api.js";
import { $, element, showError, terms } from "./dom.js";
import { layers, map, outline, showTiles } from "./map.js";

const POLL_MS = 2000;
const areas = L.layerGroup().addTo(map);
export let state = {};
let timer, running, waiting;

export function openPanel(site) {
  document.title = `${site.title} – Skyleaf`;
  $("title").textContent = site.title;
  const groups = Object.entries(site.columns);
  const has = { trees: site.columns.trees, columns: groups.length, classes: site.classes, mosaics: site.mosaics[1] };
  for (const part of document.querySelectorAll("[data-needs]")) part.hidden = !has[part.dataset.needs];

  for (const [layer, columns] of groups) {
    const options = columns.map((name) => new Option(name, `${layer}.${name}`));
    if (!has.trees) options.unshift(new Option("nothing", ""));
    const label = layer === "plots" && has.trees ? "plots, before corrections" : layer;
    $("colour").append(element("optgroup", { label }, ...options));
  }
  $("mosaic").append(...site.mosaics.map((name, index) => new Option(name, index)));
  $("threshold").min = Math.floor(site.least_score * 100 + 1e-6) / 100;
  $("threshold").value = 0;
  ["colour", "mosaic", "threshold"].forEach(bindSetting);
  $("class-legend").append(...swatches(site.classes ?? []));
  $("opacity").oninput = () => layers.classes?.setOpacity($("opacity").value);
  $("opacity").oninput();
}

function bindSetting(name) {
  const control = $(name);
  if (settings[name]) control.value = settings[name];
  if (control.selectedIndex < 0) control.selectedIndex = 0;
  settings[name] = control.value;
  control.oninput = () => {
    remember({ [name]: control.value });
    refresh().catch((error) => showError(error.message));
  };
}

// While one request is under way, any number of further ones become a single one after it.
export function refresh() {
  if (!running) return (running = load().finally(() => (running = null)));
  return (waiting ??= running.catch(() => {}).then(() => ((waiting = null), refresh())));
}

async function load() {
  state = await ask("state");
  if (state.survey !== shown.survey) {
    remember({ threshold: "" }); // Another model's scores mean something else.
    return location.reload();
  }
  showTiles(state);
  showLegend(state.legend ?? {});
  if (state.totals) showReview(state);
  const preparing = state.prepared < 1 && !state.notes.length;
  const progress = `This mosaic has no overviews; its zoomed-out picture is ${Math.floor(100 * state.prepared)}% ready.`;
  const notes = preparing ? [progress] : state.notes;
  $("notes").replaceChildren(...notes.map((note) => element("p", { className: "note" }, note)));
  clearTimeout(timer);
  if (state.prepared < 1 || state.retraining.running) timer = setTimeout(refresh, POLL_MS);
}

function showReview({ totals, check, history, labels, retraining }) {
  $("count").textContent = totals.count.toLocaleString("en");
  $("totals").replaceChildren(...terms(totals.figures));
  $("threshold-value").value = Number(settings.threshold).toFixed(2);
  $("check").replaceChildren(...terms([["random squares", check.squares], ...check.figures]));
  $("check-note").textContent = check.note || "The ranges are 95% intervals.";
  $("labels").replaceChildren(...labels.map((name) => new Option(name, name)));
  $("new-label").placeholder = labels[0];
  for (const name of ["undo", "redo"]) $(name).title = history[name] ? `${name}: ${history[name]}` : `Nothing to ${name}`;
  $("retrain").textContent = retraining.running ? "Stop" : "Retrain";
  const clock = new Date(retraining.seconds * 1000).toISOString().slice(11, 19);
  $("retraining").textContent = retraining.running ? `Retraining, ${clock}. You can go on correcting.` : retraining.message;
  areas.clearLayers();
  for (const area of state.areas) areas.addLayer(outline(area.rings, { color: area.random ? "#00e6ff" : "#5dff8a", weight: 2 }));
}

function showLegend({ classes = [], more, ramp, ends }) {
  const parts = [...swatches(classes), more ? `and ${more.toLocaleString("en")} more` : ""];
  if (ramp) parts.push(ends[0], swatch(`linear-gradient(to right, ${ramp})`, "ramp"), ends[1]);
  $("legend").replaceChildren(...parts);
}

const swatches = (classes) => classes.map(([name, colour]) => element("span", {}, swatch(colour), name));

function swatch(background, className = "") {
  const made = element("i", { className });
  made.style.background = background;
  return made;
}
