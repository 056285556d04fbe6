// Chooses round places for a chart's labels.

import { decimal, time } from './format.js';

const second = 1000;
const minute = 60 * second;
const hour = 60 * minute;
const day = 24 * hour;
const timeSteps = [[second, 1, 2, 5, 10, 15, 30], [minute, 1, 2, 5, 10, 15, 30], [hour, 1, 2, 3, 6, 12], [day, 1, 2, 7, 14, 30, 91, 182]]
  .flatMap(([unit, ...multiples]) => multiples.map((n) => n * unit));

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

/** Widens the values' range a little, and returns it with about six ticks. */
export function valueAxis({ low, high }) {
  const margin = Math.max((high - low) * 0.1, Math.abs(high) * 1e-9, 1e-300);
  const room = low === high ? Math.abs(high) * 0.1 || 1 : margin;
  [low, high] = [low - room, high + room];
  const rough = (high - low) / 8;
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
  return { low, high, ticks: multiples(step, low, high).map((at) => ({ at, label: decimal(at) })) };
}

export function timeTicks(start, end, most) {
  const rough = (end - start) / most;
  const step = timeSteps.find((n) => n >= rough) ?? Math.ceil(rough / (365 * day)) * 365 * day;
  const label = (at) => (at % day === 0 ? time(at).slice(0, 10) : time(at).slice(11, step < minute ? 19 : 16));
  return multiples(step, start, end).map((at) => ({ at, label: label(at) }));
}
