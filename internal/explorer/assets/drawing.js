// Draws a series as SVG. The size of the drawing depends on its pixels, and not on the number of points.

import { timeTicks, valueAxis } from './axes.js';
import { svg } from './dom.js';
import { recordHref } from './links.js';
import { delivered, extent } from './series.js';

// Past maxMarks of one kind, those that fall in the same cell, this many pixels wide, are drawn once.
const maxMarks = 300;
const cell = 7;
// Up to this many readings each get a dot.
const maxDots = 80;
const lane = 14;

const shapes = {
  flagged: 'M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0',
  rejected: 'M0-6 6 5H-6Z',
  missed: 'M0-6.5 6.5 0 0 6.5-6.5 0Z',
};

export const symbol = (verdict) =>
  svg('svg', { class: `symbol ${verdict}`, viewBox: '-8 -8 16 16', 'aria-hidden': 'true' }, svg('path', { d: shapes[verdict] }));

/** Maps times and values to pixels. Rejected values set the scale only if there are no others. */
export function layOut({ points, misses }, width, height) {
  const axis = valueAxis(extent(delivered(points)) ?? extent(points));
  const first = Math.min(points[0].time, misses[0]?.time ?? Infinity);
  const last = Math.max(points.at(-1).time, misses.at(-1)?.time ?? 0);
  const margin = Math.max((last - first) * 0.015, (2000 - (last - first)) / 2);
  const [start, end] = [first - margin, last + margin];
  const left = 14 + 7 * Math.max(...axis.ticks.map(({ label }) => label.length));
  const [right, top, bottom] = [width - 6, 2 * lane, height - 28];
  const y = (value) => bottom - ((value - axis.low) / (axis.high - axis.low)) * (bottom - top);
  return {
    width, height, left, right, top, bottom, start, end, axis, y,
    x: (time) => left + ((time - start) / (end - start)) * (right - left),
    timeAt: (x) => start + ((x - left) / (right - left)) * (end - start),
    // What has no value, or one off the scale, sits at the edge.
    yOf: ({ value }) => (value === undefined || value > axis.high ? lane : Math.min(y(value), bottom)),
  };
}

/** Keeps the first, lowest, highest and last point of each column of pixels, so no spike is lost. It breaks at a missed deadline. */
function linePath(points, misses, { x, y }) {
  let path = '';
  for (let i = 0, miss = 0; i < points.length;) {
    let broken = i === 0;
    for (; misses[miss]?.index < points[i].index; miss++) broken = true;
    const column = Math.round(x(points[i].time));
    const from = i;
    while (i < points.length && Math.round(x(points[i].time)) === column) i++;
    const { low, high } = extent(points.slice(from, i));
    const heights = [points[from].value, low, high, points[i - 1].value].map((value) => y(value).toFixed(1));
    path += `${broken ? 'M' : 'L'}${heights.map((height) => `${x(points[from].time).toFixed(1)} ${height}`).join(' ')}`;
  }
  return path;
}

function thin(points, frame) {
  if (points.length <= maxMarks) return points;
  const cells = new Map();
  for (const point of points) {
    const key = `${Math.round(frame.x(point.time) / cell)} ${Math.round(frame.yOf(point) / cell)}`;
    if (!cells.has(key)) cells.set(key, point);
  }
  return [...cells.values()];
}

function marks(points, frame) {
  return thin(points, frame).map((point) =>
    svg('a', { class: `mark ${point.verdict}`, href: recordHref(point.index), tabindex: -1, transform: `translate(${frame.x(point.time)} ${frame.yOf(point)})` },
      point.verdict === 'missed' && svg('line', { y2: frame.bottom - lane }),
      svg('path', { d: shapes[point.verdict] })));
}

export function draw({ points, misses }, frame) {
  const { width, height, left, right, bottom, x, y } = frame;
  const line = delivered(points);
  const times = timeTicks(frame.start, frame.end, (right - left) / 90).filter(({ at }) => x(at) > 30 && x(at) < width - 30);
  return svg('svg', { width, height, 'aria-hidden': 'true' },
    frame.axis.ticks.map(({ at, label }) => [
      svg('line', { class: 'grid', x1: left, x2: right, y1: y(at), y2: y(at) }),
      svg('text', { x: left - 8, y: y(at) + 4, 'text-anchor': 'end' }, label),
    ]),
    svg('line', { class: 'axis', x1: left, x2: right, y1: bottom, y2: bottom }),
    times.map(({ at, label }) => [
      svg('line', { class: 'axis', x1: x(at), x2: x(at), y1: bottom, y2: bottom + 5 }),
      svg('text', { x: x(at), y: bottom + 20, 'text-anchor': 'middle' }, label),
    ]),
    svg('path', { class: 'line', d: linePath(line, misses, frame) }),
    line.length <= maxDots && line.map((point) => svg('circle', { class: 'dot', cx: x(point.time), cy: y(point.value), r: 2.5 })),
    ['flagged', 'rejected'].map((kind) => marks(points.filter(({ verdict }) => verdict === kind), frame)),
    marks(misses, frame));
}
