// Reads a topic's records as points for the chart.

import { tryParse } from './json.js';
import { textOf } from './payload.js';
import { failedRules } from './records.js';
import { findRecords } from './rpc.js';

export const missedPrefix = '$ledger/missed/';
/** The name of a payload that is a number. As in a contract, a field of JSON is value.name. */
export const wholePayload = 'value';

const maxPoints = 200_000;
const pageSize = 5000;
const maxPayloadBytes = 64 << 10;
const maxFields = 100;
const maxDepth = 6;
// Larger numbers could overflow the arithmetic of the axes.
const maxMagnitude = 1e300;

function collect(numbers, name, value, depth) {
  if (typeof value === 'number' && Math.abs(value) < maxMagnitude) numbers.set(name, value);
  if (!(value instanceof Object) || depth === maxDepth) return numbers;
  for (const [key, inner] of Object.entries(value)) {
    if (numbers.size === maxFields) break;
    const step = Array.isArray(value) ? `[${key}]` : /^\w+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
    collect(numbers, name + step, inner, depth + 1);
  }
  return numbers;
}

/** Returns the numbers in a record's payload, by name. */
export const numbersOf = ({ payload }) => collect(new Map(), wholePayload, payload && tryParse(textOf(payload, maxPayloadBytes)?.trim()), 0);

const pointOf = (record, value) =>
  ({ index: record.index, time: Date.parse(record.time), value, verdict: record.verdict, rules: failedRules(record) });

/** Visits pages from the newest back, and returns whether it stopped short of the oldest. */
async function readBack(search, signal, visit) {
  for (let cursor, read = 0; read < maxPoints;) {
    const page = await findRecords({ ...search, reverse: true, cursor }, pageSize, signal);
    visit(page.records, (read += page.records.length));
    if ((cursor = page.next) === undefined) return false;
  }
  return true;
}

function commonest(counts) {
  return [...counts].sort(([, a], [, b]) => b - a)[0]?.[0];
}

/** Returns points and misses, oldest first. A point has no value if its payload lacks the field. */
export async function loadSeries({ topic, from, until, field }, progress, signal) {
  const points = [];
  const misses = [];
  const fields = new Map();
  const partial = await readBack({ topic, from, until }, signal, (records, read) => {
    const numbers = records.map(numbersOf);
    for (const name of numbers.flatMap((found) => [...found.keys()])) {
      if (fields.has(name) || fields.size < maxFields) fields.set(name, (fields.get(name) ?? 0) + 1);
    }
    field ??= commonest(fields);
    records.forEach((record, i) => points.push(pointOf(record, numbers[i].get(field))));
    progress(read);
  });
  if (partial) from = new Date(points.at(-1).time).toJSON();
  await readBack({ topic: missedPrefix + topic, from, until }, signal, (records) => {
    for (const record of records) misses.push({ ...pointOf(record), verdict: 'missed' });
  });
  return { points: points.reverse(), misses: misses.reverse(), field, fields: [...fields.keys()], partial };
}

/** The lowest and highest value, or undefined if no point has one. */
export function extent(points) {
  let low = Infinity;
  let high = -Infinity;
  for (const { value } of points) {
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return low <= high ? { low, high } : undefined;
}

export const delivered = (points) => points.filter(({ value, verdict }) => value !== undefined && verdict !== 'rejected');
