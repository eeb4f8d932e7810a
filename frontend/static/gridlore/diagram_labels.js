// Chooses which names a diagram shows: as many as fit in the view without touching, the most interesting first.
import { titleOf } from "./places.js";

const LETTER = 6.4, HEIGHT = 14, GAP = 8, RING = 17, LONGEST = 32;
// With more buses than this in view, only a few landmarks are named.
const CROWD = 250;
// A small case is known by its numbers, and all of those fit where its names would not.
const SMALL_CASE = 130, FEW = 60;
// Above, below, right and left of a place.
const SIDES = [[0, -1], [0, 1], [1, 0], [-1, 0]];

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const grown = (box, by) => ({ left: box.left - by, right: box.right + by, top: box.top - by, bottom: box.bottom + by });
const boxAround = ({ x, y }, reach) => grown({ left: x, right: x, top: y, bottom: y }, reach);
const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function boxBeside(point, text, [across, down], gap) {
  const width = LETTER * text.length;
  const x = point.x + across * (gap + width / 2);
  const y = point.y + down * (gap + HEIGHT / 2);
  return { x, y, left: x - width / 2, right: x + width / 2, top: y - HEIGHT / 2, bottom: y + HEIGHT / 2 };
}

function candidates(places, buses, view) {
  const withNames = places.buses.length > SMALL_CASE || buses.length <= FEW;
  const named = buses.filter((bus) => !bus.unlabelled).reverse();
  const lines = buses.length <= FEW ? places.branches.filter((branch) => branch.kind === "line" && view.holds(branch)) : [];
  return [...named, ...lines].map((place) => [place, withNames ? `${place.id} ${place.name}`.trim() : place.id]);
}

/** `buses` are those drawn in the view. The places in `first` are named whatever else is in the way. */
export function labelTrace(places, buses, view, first) {
  const crowded = buses.length > CROWD;
  const marks = [...(crowded ? [] : buses).map((bus) => boxAround(view.toPixels(bus), 3)), ...first.map((place) => boxAround(view.toPixels(place), RING - 3))];
  const taken = [];
  const labels = [];
  const rest = candidates(places, buses, view).filter(([place]) => !first.includes(place));
  for (const [place, whole] of [...first.map((each) => [each, titleOf(each)]), ...rest]) {
    const text = whole.length > LONGEST ? `${whole.slice(0, LONGEST - 1)}…` : whole;
    const point = view.toPixels(place);
    const stressed = first.includes(place);
    const box = SIDES.map((side) => boxBeside(point, text, side, stressed ? RING : GAP)).find((each) => {
      const inside = each.left >= 0 && each.top >= 0 && each.right <= view.width && each.bottom <= view.height;
      return inside && !taken.some((other) => overlap(each, other)) && (stressed || !marks.some((mark) => overlap(each, mark)));
    });
    if (!box) continue;
    taken.push(grown(box, crowded ? 45 : 3));
    const tag = stressed ? "b" : place.kind === "line" ? "i" : "span";
    labels.push({ ...view.fromPixels(box), text: `<${tag}>${escaped(text)}</${tag}>` });
  }
  const column = (name) => labels.map((label) => label[name]);
  return {
    mode: "text",
    x: column("x"),
    y: column("y"),
    text: column("text"),
    textfont: { size: 11, shadow: "0 0 2px #fff, 0 0 2px #fff, 0 0 3px #fff, 0 0 3px #fff" },
    hoverinfo: "skip",
    showlegend: false,
  };
}
