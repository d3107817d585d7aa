// Drawing and reshaping with Leaflet.draw, and the banner that says what to do.

import { $ } from "./dom.js";
import { map, outline, toPoint } from "./map.js";

const CIRCLE_CORNERS = 24;
const shapeOptions = { color: "#fff", weight: 2, opacity: 1, fillOpacity: 0.1 };
const icon = L.divIcon({ iconSize: [11, 11], className: "leaflet-div-icon leaflet-editing-icon" });
const options = { shapeOptions, icon, touchIcon: icon, showArea: false, showRadius: false, showLength: false };

// Leaflet.draw takes the press of a mouse for a touch as well, and would add a corner on every drag.
L.Draw.Polyline.prototype._onTouch = L.Util.falseFn;

// Tasks nest, as when a tree is drawn while a square is checked. Each has a hint, `end` and perhaps `confirm`.
const tasks = [];
export const current = () => tasks.at(-1);

export function begin(task) {
  while (current()?.isTool) finish();
  tasks.push(task);
  showBanner();
}

export function finish(task = current()) {
  if (tasks.includes(task)) tasks.splice(tasks.indexOf(task), 1)[0].end();
  showBanner();
}

function showBanner() {
  $("banner").hidden = !current();
  $("hint").textContent = current()?.hint ?? "";
  $("confirm").hidden = !current()?.confirm;
}

// Hand the corners of each shape that is drawn to `use`, until the tool is closed or, if `once`, after one.
export function drawWith(shape, button, hint, use, once = false) {
  if (current()?.button === button) return finish();
  const tool = new L.Draw[shape](map, { ...options, repeatMode: !once });
  const created = ({ layer }) => {
    use(corners(layer));
    if (once) setTimeout(finish, 0, task);
  };
  const end = () => {
    map.off("draw:created", created);
    tool.disable();
    $(button).ariaPressed = false;
  };
  const task = { isTool: true, button, hint, end, confirm: shape === "Polygon" && (() => tool.completeShape()) };
  begin(task);
  map.on("draw:created", created);
  tool.enable();
  $(button).ariaPressed = true;
}

export function reshape(points, use) {
  const polygon = outline([points], { ...shapeOptions, poly: { icon, touchIcon: icon } }).addTo(map);
  let moved = false;
  polygon.on("edit", () => (moved = true)).editing.enable();
  const confirm = () => {
    if (moved) use(corners(polygon));
    finish();
  };
  begin({ isTool: true, hint: "Drag the corners; click one to remove it.", confirm, end: () => polygon.remove() });
}

function corners(layer) {
  if (!layer.getRadius) return layer.getLatLngs()[0].map(toPoint);
  const [x, y] = toPoint(layer.getLatLng());
  const angles = Array.from({ length: CIRCLE_CORNERS }, (_, index) => (2 * Math.PI * index) / CIRCLE_CORNERS);
  return angles.map((angle) => [x + layer.getRadius() * Math.cos(angle), y + layer.getRadius() * Math.sin(angle)]);
}
