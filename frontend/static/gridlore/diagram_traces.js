// Fits a diagram's traces to what is in view: the fewer the buses, the more of them are drawn, and the larger.
import { joined } from "./diagram_lines.js";

// Each marker is an element of the page, so many more would make it slow.
export const MAX_MARKERS = 1500;
const MAX_CLOSE = 250;
const THIN_ABOVE = 600;
const CHOSEN = "#7a1fa2";

const markerSize = (buses) => Math.min(13, Math.max(3.5, 110 / Math.sqrt(buses)));
const thinner = (line, buses) => (line?.width && buses > THIN_ABOVE ? { ...line, width: line.width / 2 } : line);

function pointsOf(source, kept, count) {
  const isPerPoint = (name, value) => name !== "colorscale" && Array.isArray(value) && value.length === count;
  const part = ([name, value]) => [name, isPerPoint(name, value) ? kept.map((n) => value[n]) : value];
  return Object.fromEntries(Object.entries(source).map(part));
}

function worthDrawing(trace, holds) {
  const all = [...trace.x.keys()];
  const inView = all.filter((n) => holds({ x: trace.x[n], y: trace.y[n] }));
  if (trace.meta === "close") return inView.length > MAX_CLOSE ? [] : inView;
  // One point stays even when none is in view, or the colour bar would go with them.
  return inView.length ? inView.slice(-MAX_MARKERS) : all.slice(-1);
}

/** `buses` counts those in view. A trace's `meta` is one of those in frontend/figures/places.py. */
export function fitted(trace, view, buses) {
  if (trace.mode === "lines") return { ...trace, ...joined(trace, view.isNear), line: { ...thinner(trace.line, buses), simplify: false } };
  if (!trace.meta) return trace;
  const kept = worthDrawing(trace, view.holds);
  const marker = pointsOf(trace.marker, kept, trace.x.length);
  if (Array.isArray(marker.size)) {
    marker.size = marker.size.map((extra) => Math.max(2, markerSize(buses) + extra));
    marker.line = thinner(marker.line, buses);
  }
  return { ...pointsOf(trace, kept, trace.x.length), marker };
}

export function chosenTrace(place) {
  const ends = place?.ends ?? [];
  const isPoint = ends.every((end) => end.x === place.x && end.y === place.y);
  return {
    mode: isPoint ? "markers" : "lines",
    x: ends.map((end) => end.x),
    y: ends.map((end) => end.y),
    marker: { symbol: "circle-open", size: 26, color: CHOSEN, line: { width: 3 } },
    line: { color: CHOSEN, width: 14 },
    opacity: isPoint ? 1 : 0.35,
    hoverinfo: "skip",
    showlegend: false,
  };
}
