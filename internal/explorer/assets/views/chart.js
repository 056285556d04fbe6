// One topic's numbers over time, with its breaches and missed deadlines.

import { el, plain } from '../dom.js';
import { symbol } from '../drawing.js';
import { choiceField, foldable, form, rangeFields, textField } from '../form.js';
import { count, cut, number, period, time } from '../format.js';
import { go, href, recordLink } from '../links.js';
import { plot } from '../plot.js';
import { toneOf } from '../records.js';
import { findRecords } from '../rpc.js';
import { delivered, extent, loadSeries, missedPrefix, numbersOf, wholePayload } from '../series.js';
import { badge, card, empty, heading, later, linkButton, note, table, tiles } from '../widgets.js';

const sampledRecords = 2000;
const shownTopics = 60;
const shownBreaches = 20;
const hour = 3_600_000;

async function topicChoice({ topic, from, until }, signal) {
  const { records } = await findRecords({ topic: topic || '#', from, until, reverse: true }, sampledRecords, signal);
  const topics = [...new Set(records.filter((record) => numbersOf(record).size).map((record) => record.topic))].slice(0, shownTopics).sort();
  return card('Topics with recent numbers', topics.length
    ? el('div', { class: 'actions topics' }, topics.map((name) => linkButton(cut(name, 120), href('chart', { topic: name, from, until }))))
    : empty('No recent message holds a number. Type a topic above.'));
}

function ranges({ topic, field, from, until }) {
  const range = (label, hours) => el('button', {
    'aria-pressed': !hours && String(!from && !until),
    onclick: () => go('chart', { topic, field, from: hours && new Date(Date.now() - hours * hour).toJSON() }),
  }, label);
  return el('div', { class: 'tabs', role: 'group', 'aria-label': 'Time range' }, range('Hour', 1), range('Day', 24), range('Week', 168), range('All'));
}

function fieldChoice(params, { field, fields }) {
  if (fields.every((name) => name === wholePayload && name === field)) return null;
  const choice = choiceField('Field', 'field', field, [...new Set([field, ...fields])].map((name) => [name, plain(cut(name, 60))]));
  choice.addEventListener('change', (event) => go('chart', { ...params, field: event.target.value }));
  return choice;
}

function figures({ points, misses }) {
  const range = extent(delivered(points));
  const tally = (label, verdict) => {
    const n = points.filter((point) => point.verdict === verdict).length;
    return [label, number(n), n > 0 && toneOf(verdict)];
  };
  return tiles([
    ['Readings', number(points.length)], ['Lowest', range?.low ?? '–'], ['Highest', range?.high ?? '–'],
    tally('Flagged', 'flagged'), tally('Rejected', 'rejected'), ['Missed', number(misses.length), misses.length > 0 && 'missed'],
  ]);
}

const legend = () => el('div', { class: 'legend' },
  el('span', {}, symbol('flagged'), 'Flagged'),
  el('span', {}, symbol('rejected'), 'Rejected (at the edge if off the scale)'),
  el('span', {}, symbol('missed'), 'Missed deadline'),
  el('span', { class: 'hint' }, 'Click a point for its record. Drag to zoom.'));

function breachCard({ topic, from, until }, { points, misses }) {
  const breaches = [...points.filter(({ verdict }) => verdict !== 'accepted'), ...misses].sort((a, b) => b.index - a.index);
  const all = (label, search) => linkButton(label, href('search', { topic, from, until, ...search }));
  return breaches.length > 0 && card(breaches.length > shownBreaches ? `Latest ${shownBreaches} of ${number(breaches.length)} breaches` : 'Breaches',
    table('stacked', ['Record', 'Time', 'Value', 'Verdict', 'Failed rules'], breaches.slice(0, shownBreaches).map((point) => [
      recordLink(point.index), time(point.time), point.value ?? '–', badge(point.verdict, toneOf(point.verdict) ?? 'missed'), point.rules,
    ])),
    all('All flagged', { verdict: 'flagged' }), all('All rejected', { verdict: 'rejected' }), all('All missed', { topic: missedPrefix + topic }));
}

async function topicChart(params, progress, signal) {
  const series = await loadSeries(params, (read) => progress(`Loading… ${count(read, 'record')} so far`), signal);
  const { points } = series;
  const zoom = (from, until) => go('chart', {
    ...params, from: new Date(Math.floor(from / 1000) * 1000).toJSON(), until: new Date(Math.ceil(until / 1000) * 1000).toJSON(),
  });
  const blank = points.filter(({ value }) => value === undefined).length;
  const drawn = blank < points.length
    ? [plot(series, zoom, signal), legend(), blank > 0 && note(`Not on the line: ${count(blank, 'record')} withheld, or without this number.`)]
    : empty(points.length ? 'No record in this range has this number. Their payloads hold something else, or are withheld.' : 'This topic has no records in this range.');
  return [
    series.partial && el('p', { class: 'notice warn' }, `Only the newest ${count(points.length, 'record')} are shown. `,
      el('a', { href: href('chart', { ...params, until: new Date(points[0].time + 1).toJSON() }) }, 'Show earlier ones')),
    points.length > 0 && figures(series),
    card(points.length ? period(points[0].time, points.at(-1).time) : 'No readings', drawn, fieldChoice(params, series), ranges(params)),
    breachCard(params, series),
  ];
}

export function chart({ params, signal }) {
  const isOneTopic = params.topic && !/[+#]/.test(params.topic);
  const show = (values) => go('chart', { ...values, field: values.topic === params.topic ? params.field : undefined });
  return [
    isOneTopic
      ? heading(cut(params.topic, 120), null, linkButton('Records', href('search', { topic: params.topic, from: params.from, until: params.until })))
      : heading('Chart', 'Choose a topic whose payloads are numbers, or JSON with numbers in it.'),
    foldable('Topic and time range', isOneTopic,
      form(show, 'Show', textField('Topic', 'topic', params.topic, 'fleet/7/temp', 'wide'), rangeFields(params))),
    later((progress) => (isOneTopic ? topicChart(params, progress, signal) : topicChoice(params, signal))),
  ];
}
