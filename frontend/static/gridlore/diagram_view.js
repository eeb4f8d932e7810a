// The part of a diagram that is on the screen, and the ranges of its axes that move it.
// A view of one place also holds about this many buses, so that one sees where it is.
const NEIGHBOURS = 24;
// It is at most this many times as wide as a line that it shows, so that a short one can be seen.
const LENGTHS = 12;

const middle = ([low, high]) => (low + high) / 2;
const span = ([low, high]) => high - low;
const extent = (values) => values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

export const WHOLE = { "xaxis.autorange": true, "yaxis.autorange": true };

/** Sets what the whole diagram spans, which would otherwise change with the markers and names that are drawn. */
export function frame(layout, buses) {
  for (const axis of ["x", "y"]) {
    const range = extent(buses.map((bus) => bus[axis]).filter(Number.isFinite));
    const margin = 0.06 * span(range) || 1;
    layout[`${axis}axis`].autorangeoptions = { minallowed: range[0] - margin, maxallowed: range[1] + margin };
  }
}

export const NOWHERE = { holds: () => false, isNear: () => false };

export class View {
  constructor(element) {
    const { xaxis, yaxis } = element.layout;
    const { left, top, width, height } = element.querySelector(".nsewdrag").getBoundingClientRect();
    Object.assign(this, { left, top, width, height, x: [...xaxis.range], y: [...yaxis.range] });
    this.isWhole = Boolean(xaxis.autorange && yaxis.autorange);
  }

  holds = ({ x, y }) => this.x[0] <= x && x <= this.x[1] && this.y[0] <= y && y <= this.y[1];

  /** Whether a segment may be seen in the view, or while it is dragged by half its size. */
  isNear = ([start, end]) =>
    ["x", "y"].every((axis) => {
      const [centre, reach] = [middle(this[axis]), span(this[axis])];
      return Math.min(start[axis], end[axis]) < centre + reach && Math.max(start[axis], end[axis]) > centre - reach;
    });

  toPixels = ({ x, y }) => ({ x: ((x - this.x[0]) / span(this.x)) * this.width, y: ((this.y[1] - y) / span(this.y)) * this.height });

  fromPixels = ({ x, y }) => ({ x: this.x[0] + (x / this.width) * span(this.x), y: this.y[1] - (y / this.height) * span(this.y) });

  /** `across` and `up` are in widths and heights of the view. */
  moved({ scale = 1, across = 0, up = 0 }) {
    return this.#about(middle(this.x) + across * span(this.x), middle(this.y) + up * span(this.y), scale);
  }

  around(places, buses) {
    const ends = places.flatMap((place) => place.ends);
    const [x, y] = ["x", "y"].map((axis) => middle(extent(ends.map((end) => end[axis]))));
    const scaleToHold = (bus) => 2 * Math.max(Math.abs(bus.x - x) / span(this.x), Math.abs(bus.y - y) / span(this.y));
    const own = Math.max(...ends.map(scaleToHold));
    const neighbours = Float64Array.from(buses, scaleToHold).filter(Boolean).sort();
    if (!neighbours.length) return WHOLE;
    const roomy = 1.15 * neighbours[Math.min(NEIGHBOURS, neighbours.length - 1)];
    return this.#about(x, y, Math.max(1.4 * own, Math.min(roomy, LENGTHS * own || Infinity)));
  }

  #about(x, y, scale) {
    const range = (centre, length) => [centre - (scale * length) / 2, centre + (scale * length) / 2];
    return { "xaxis.range": range(x, span(this.x)), "yaxis.range": range(y, span(this.y)) };
  }
}
