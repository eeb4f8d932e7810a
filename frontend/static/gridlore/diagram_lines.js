// Plotly makes an element of each unbroken run of a line, and takes seconds over 10,000 of them. So the segments of
// a diagram are joined into a few long runs, which go back along themselves where they must.

/** A trace has each segment's start and end, then a gap. */
function segmentsOf({ x, y }) {
  return Array.from({ length: x.length / 3 }, (_, n) => [3 * n, 3 * n + 1].map((end) => ({ x: x[end], y: y[end] })));
}

function joints(segments) {
  const byPlace = new Map();
  const jointAt = ({ x, y }) => {
    const key = `${x},${y}`;
    if (!byPlace.has(key)) byPlace.set(key, { x, y, onward: [] });
    return byPlace.get(key);
  };
  for (const ends of segments) {
    const segment = { ends: ends.map(jointAt), isDrawn: false };
    for (const joint of segment.ends) joint.onward.push(segment);
  }
  return byPlace.values();
}

/** Depth first, along every segment that can be reached from the joint. */
function runFrom(start) {
  const run = [start];
  const way = [start];
  while (way.length) {
    const here = way.at(-1);
    const segment = here.onward.pop();
    if (segment?.isDrawn) continue;
    if (segment) {
      segment.isDrawn = true;
      way.push(segment.ends.find((end) => end !== here) ?? here);
    } else way.pop();
    if (way.length) run.push(way.at(-1));
  }
  return run;
}

/** The points that draw those of a trace's segments that `isNear` keeps. The first always stays, for the legend. */
export function joined(trace, isNear) {
  const segments = segmentsOf(trace).filter((ends, n) => n === 0 || isNear(ends));
  const runs = [];
  // Dots that were drawn twice would run together.
  if (trace.line.dash === "dot") runs.push(...segments);
  else for (const joint of joints(segments)) if (joint.onward.length) runs.push(runFrom(joint));
  const along = (axis) => runs.flatMap((run) => [...run.map((point) => point[axis]), null]);
  return { x: along("x"), y: along("y") };
}
