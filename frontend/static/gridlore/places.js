// The buses, branches, lines and units of a diagram: by name, and by where they are. See frontend/figures/places.py.
const WORDS = { bus: "Bus", branch: "Branch", line: "Line", gen: "Unit" };
const KINDS = { bus: ["bus"], branch: ["branch", "line"], line: ["branch", "line"], transformer: ["branch"], gen: ["gen"], generator: ["gen"], unit: ["gen"] };
const KIND_AND_ID = new RegExp(`^(${Object.keys(KINDS).join("|")})[. ]+(.+)$`);
const natural = new Intl.Collator("en", { numeric: true }).compare;

const tidy = (text) => text.trim().replace(/\s+/g, " ");
const fold = (text) => tidy(text).toLowerCase();

function kindsAndId(text) {
  const [, word, id] = fold(text).match(KIND_AND_ID) ?? [];
  return word ? [KINDS[word], id] : [null, fold(text)];
}

export const titleOf = (place) => tidy(`${WORDS[place.kind]} ${place.id} ${place.name}`);

export function detailOf({ kind, ends, about }) {
  const names = ends.map((bus) => bus.name || `bus ${bus.id}`);
  const where = { bus: "", gen: `at ${names[0]}` }[kind] ?? names.join(" to ");
  return [where, about].filter(Boolean).join(" · ");
}

function distanceToSegment(point, start, end) {
  const [dx, dy] = [end.x - start.x, end.y - start.y];
  const along = Math.min(1, Math.max(0, ((point.x - start.x) * dx + (point.y - start.y) * dy) / (dx * dx + dy * dy || 1)));
  return Math.hypot(start.x + along * dx - point.x, start.y + along * dy - point.y);
}

/** Of these places, the nearest to a point on the screen, if one is within reach. */
export function nearest(places, point, reach, toPixels) {
  let found;
  for (const place of places) {
    const distance = distanceToSegment(point, toPixels(place.ends[0]), toPixels(place.ends.at(-1)));
    if (distance <= reach) [found, reach] = [place, distance];
  }
  return found;
}

export class Places {
  constructor({ buses, between, unlabelled = [] }) {
    this.buses = buses.id.map((id, n) => {
      const bus = { kind: "bus", key: `bus.${id}`, id, name: tidy(buses.name[n]), about: buses.about[n], x: buses.x[n], y: buses.y[n] };
      return Object.assign(bus, { ends: [bus] });
    });
    for (const n of unlabelled) this.buses[n].unlabelled = true;
    const others = between.key.map((key, n) => {
      const [kind] = key.split(".", 1);
      const ends = [this.buses[between.start[n]], this.buses[between.end[n]]];
      const middle = { x: (ends[0].x + ends[1].x) / 2, y: (ends[0].y + ends[1].y) / 2 };
      return { kind, key, id: key.slice(kind.length + 1), name: tidy(between.name?.[n] ?? ""), about: between.about[n], ends, ...middle };
    });
    this.units = others.filter((place) => place.kind === "gen");
    this.branches = others.filter((place) => place.kind !== "gen");
    this.byKey = new Map([...this.buses, ...others].map((place) => [place.key.toLowerCase(), place]));
  }

  /** The one that "bus.14", "Bus 14" or the measurement "bus.14.vm_pu" names. */
  named(text) {
    const [kinds, id] = kindsAndId(text);
    const keys = (kinds ?? []).flatMap((kind) => [`${kind}.${id}`, `${kind}.${id.replace(/\.[a-z_]+$/, "")}`]);
    return keys.map((key) => this.byKey.get(key)).find(Boolean);
  }

  /** Exact matches come first, then those that start so, then the rest. In each group, buses come first. */
  search(text) {
    const [kinds, id] = kindsAndId(text);
    const words = fold(text);
    const groups = [[], [], [], [], [], []];
    for (const place of this.byKey.values()) {
      const [number, name] = [place.id.toLowerCase(), place.name.toLowerCase()];
      const label = `${number} ${name}`;
      const fits = !kinds || kinds.includes(place.kind);
      const grade = [
        name === words || (fits && [number, name, label].includes(id)),
        name.startsWith(words) || (fits && label.startsWith(id)),
        name.includes(words) || (fits && label.includes(id)),
      ].indexOf(true);
      if (grade >= 0) groups[2 * grade + (place.kind === "bus" ? 0 : 1)].push(place);
    }
    return groups.flatMap((group) => group.sort((first, second) => natural(first.id, second.id)));
  }
}
