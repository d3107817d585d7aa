// What was clicked: its outline on the map, and its values beside it.

import { $, element, terms } from "./dom.js";
import { map, outline } from "./map.js";

const highlight = L.layerGroup().addTo(map);
export let selected = {};

export function select(things) {
  selected = things;
  const { tree, plot, area } = things;
  const blocks = [
    ["Tree", tree?.values],
    ["Class map", things.class && [["class", things.class]]],
    ["Plot", plot?.values],
  ].filter(([, values]) => values);
  $("values").replaceChildren(...blocks.flatMap(([name, values]) => [element("h2", {}, name), element("dl", {}, ...terms(values))]));
  $("selection").hidden = !(blocks.length || area);
  $("tree-actions").hidden = !tree;
  $("uncheck").hidden = !area || Boolean(tree);
  $("label").value = tree?.label ?? "";
  highlight.clearLayers();
  const rings = (tree ?? plot)?.rings;
  if (rings) highlight.addLayer(outline(rings, { color: "#fff", weight: 3, className: "selected" }));
}
