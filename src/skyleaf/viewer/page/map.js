// The Leaflet map. Its coordinates are the server's: pixels across and down.

import { query, remember, settings, shown } from "./api.js";

export const toLatLng = ([x, y]) => L.latLng(-y, x);
export const toPoint = ({ lat, lng }) => [lng, -lat];
export const outline = (rings, style) =>
  L.polygon(rings.map((ring) => ring.map(toLatLng)), { fill: false, interactive: false, ...style });

export const map = L.map("map", {
  crs: L.CRS.Simple,
  attributionControl: false,
  doubleClickZoom: false,
  fadeAnimation: false,
});
export const layers = {};

const Tiles = L.TileLayer.extend({
  // Unlike setUrl, this leaves each tile on show until its successor has come. Tiles that came back
  // empty are asked for again, as the server may have made them since.
  show(name, version) {
    const address = `/tiles/${name}/{z}/{x}/{y}?${version}`;
    const isNew = address !== this._url;
    this._url = address;
    for (const { el, coords, current } of Object.values(this._tiles ?? {})) {
      if (!current || !(isNew || el.src === L.Util.emptyImageUrl)) continue;
      el.addEventListener("load", () => el.classList.add("leaflet-tile-loaded"), { once: true });
      el.src = this.getTileUrl(coords);
    }
    if (!map.hasLayer(this)) this.addTo(map);
  },
});

export function openMap(site) {
  const [minZoom, maxZoom] = site.zooms;
  const bounds = L.latLngBounds(toLatLng([0, 0]), toLatLng(site.size));
  const options = { tileSize: site.tile_px, bounds, minZoom: -30, maxZoom, minNativeZoom: minZoom, updateInterval: 50 };
  options.errorTileUrl = L.Util.emptyImageUrl;
  layers.mosaic = new Tiles("", { ...options, zIndex: 1, maxNativeZoom: 0 });
  if (site.classes) layers.classes = new Tiles("", { ...options, zIndex: 2, maxNativeZoom: 0, className: "classes" });
  if (Object.keys(site.columns).length) layers.overlay = new Tiles("", { ...options, zIndex: 3 });

  Object.assign(map.options, { minZoom, maxZoom });
  const [x, y, zoom] = (settings.view ?? "").split(",").map(Number);
  if (Number.isFinite(x + y + zoom)) map.setView(toLatLng([x, y]), zoom);
  else if (site.start) map.setView(toLatLng(site.start), 0);
  else map.fitBounds(bounds);
  map.on("moveend", () => remember({ view: [...toPoint(map.getCenter()).map(Math.round), map.getZoom()] }));
  if (site.pixel_m) addScale(site.pixel_m);
}

export function showTiles(state) {
  const imagery = `v=${shown.survey}`;
  layers.mosaic.show(settings.mosaic ?? "0", imagery);
  layers.classes?.show("classes", imagery);
  layers.overlay?.show("overlay", query({ v: `${shown.survey}-${state.revision}` }));
}

// Fit something into a `share` of the map.
export function goTo(rings, share, maxZoom = 3) {
  const bounds = L.latLngBounds(rings.flat().map(toLatLng));
  map.fitBounds(bounds.pad((1 / share - 1) / 2), { animate: false, maxZoom });
}

function addScale(pixel_m) {
  const scale = L.control.scale({ imperial: false });
  const inPixels = scale._updateScales;
  scale._updateScales = (length) => inPixels.call(scale, length * pixel_m);
  scale.addTo(map);
}
