// Talking to the server, and the settings that go with every request.

import { showError } from "./dom.js";

// The controls are kept in the address, so that a reload comes back to the same view.
export const settings = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const shown = { survey: null };

export function remember(changes) {
  history.replaceState(null, "", `#${new URLSearchParams(Object.assign(settings, changes))}`);
}

export function query(extra = {}) {
  const { threshold, colour, mosaic } = settings;
  const pairs = Object.entries({ threshold, colour, mosaic, ...extra });
  return new URLSearchParams(pairs.filter(([, value]) => value != null && value !== ""));
}

export const ask = (name, extra) => send(`/api/${name}?${query(extra)}`);

export const order = (name, body) =>
  send(`/api/${name}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ survey: shown.survey, threshold: Number(settings.threshold ?? 0), ...body }),
  });

async function send(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("Skyleaf has stopped. Earlier edits are saved; start 'skyleaf view' again.");
  });
  const answer = await response.json().catch(() => ({ error: "Skyleaf failed; see its terminal." }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Commands run in the order in which they were given, so that fast typing acts on the tree that was meant.
let last = Promise.resolve();

export const inTurn =
  (command) =>
  (...values) => {
    showError("");
    last = last.then(() => command(...values)).catch((error) => showError(error.message));
    return last;
  };
