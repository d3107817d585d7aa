// What each button and key does, by the button's id.

import { ask, inTurn, order } from "./api.js";
import { $, element } from "./dom.js";
import { goTo, layers, map, outline, toPoint } from "./map.js";
import { refresh, state } from "./panel.js";
import { select, selected } from "./selection.js";
import { begin, current, drawWith, finish, reshape } from "./tools.js";

let stepped = null; // The tree last reached by stepping: a verdict on it moves on to the next.
let square = null;

async function edit(action, details = {}) {
  const { id } = await order("edit", { action, ...details }).finally(refresh);
  const tree = ["uncheck", "square"].includes(action) ? null : (id ?? selected.tree?.id);
  select(tree == null ? {} : await ask("tree", { tree }));
}

async function judge(action, details = {}) {
  const target = selected.tree?.id;
  if (target == null) throw new Error("Click a tree first.");
  await edit(action, { target, ...details });
  if (target === stepped) await step(false);
}

async function step(back) {
  let { tree } = await ask("doubtful", { tree: stepped, back });
  if (!tree && !back) ({ tree } = await ask("doubtful"));
  if (!tree) throw new Error(back ? "That is the first tree." : "Every tree that shows has been looked at.");
  stepped = tree.id;
  select({ tree });
  goTo(tree.rings, 0.15);
}

async function nextSquare() {
  finish(square);
  const { rings, key } = await ask("square");
  select({});
  const shape = outline(rings, { color: "#00e6ff", weight: 3, dashArray: "8 6" }).addTo(map);
  const confirm = () => {
    finish(square); // At once, so that a second press cannot confirm a square that has not been seen.
    inTurn(() => edit("square", { target: key }).then(nextSquare))();
  };
  begin((square = { hint: "Correct every tree that touches the dashed square.", confirm, end: () => shape.remove() }));
  goTo(rings, 0.7);
}

async function exportFiles() {
  $("exported").textContent = "Exporting…";
  const { folder, headline, files } = await order("export").finally(() => $("exported").replaceChildren());
  const links = files.map((name) => element("a", { href: `/files/${name}`, target: "_blank" }, name.split("/").at(-1)));
  $("exported").append(element("p", {}, `${headline} Saved in ${folder}.`), ...links);
}

async function retrain() {
  const details = { minutes: Number($("minutes").value), include_random: $("include-random").checked };
  await order("retrain", state.retraining.running ? { stop: true } : details).finally(refresh);
}

function toggleOverlay() {
  const hidden = $("hide").ariaPressed !== "true";
  $("hide").ariaPressed = hidden;
  for (const pane of [layers.overlay?.getContainer(), layers.classes?.getContainer(), map.getPane("overlayPane")]) {
    if (pane) pane.hidden = hidden;
  }
}

const addTree = inTurn((corners) => edit("draw", { outline: corners, label: $("new-label").value.trim() || null }));
const addArea = inTurn((corners) => edit("check", { outline: corners }));

export const relabel = inTurn((label) => judge("relabel", { label }));
export const click = inTurn(async (position) => {
  const [x, y] = toPoint(position);
  stepped = null;
  select(await ask("at", { x, y }));
});

export const commands = {
  accept: inTurn(() => judge("accept")),
  reject: inTurn(() => judge("reject")),
  relabel: () => $("label").select(),
  reshape: inTurn(() => {
    const tree = selected.tree;
    if (!tree) throw new Error("Click a tree first.");
    goTo(tree.rings, 0.4, 4);
    reshape(tree.handles, inTurn((corners) => edit("reshape", { target: tree.id, outline: corners })));
  }),
  next: inTurn(() => step(false)),
  previous: inTurn(() => step(true)),
  circle: () => drawWith("Circle", "circle", "Drag from the middle of each crown to its edge.", addTree),
  draw: () => drawWith("Polygon", "draw", "Click round each crown, ending on the first corner.", addTree),
  mark: () => drawWith("Rectangle", "mark", "Drag a box; every tree that touches it must be right.", addArea, true),
  uncheck: inTurn(() => edit("uncheck", { target: selected.area })),
  square: inTurn(nextSquare),
  undo: inTurn(() => edit("undo")),
  redo: inTurn(() => edit("redo")),
  confirm: () => current()?.confirm && current().confirm(),
  cancel: () => (current() ? finish() : select({})),
  hide: toggleOverlay,
  retrain: inTurn(retrain),
  export: inTurn(exportFiles),
};
