// The parts that views are made of. widgets.css styles them.

import { el, fill } from './dom.js';
import { capital } from './format.js';

export const heading = (title, subtitle, ...actions) =>
  el('div', { class: 'heading' }, el('div', {}, el('h1', {}, title), subtitle && el('p', {}, subtitle)), el('div', { class: 'actions' }, actions));

export const card = (title, content, ...actions) =>
  el('section', { class: 'card' }, el('div', { class: 'card-head' }, el('h2', {}, title), el('div', { class: 'actions' }, actions)), content);

export const columns = (wide, narrow) => el('div', { class: 'columns' }, el('div', { class: 'stack' }, wide), el('div', { class: 'stack' }, narrow));

export const badge = (text, tone = '') => el('span', { class: `badge ${tone}` }, text);

export const note = (...text) => el('p', { class: 'note' }, text);

export const empty = (...text) => el('p', { class: 'empty' }, text);

export const failure = (error) => el('p', { class: 'notice bad', role: 'alert' }, capital(error.message));

export const code = (text) => el('code', {}, text);

export const listing = (text) => el('pre', { tabindex: 0 }, text);

export const linkButton = (label, href) => el('a', { class: 'button', href }, label);

/** Takes [label, value] pairs, and leaves out those with no value. */
export const facts = (pairs) =>
  el('dl', { class: 'facts' }, pairs.filter(([, value]) => value || value === 0).map(([label, value]) => [el('dt', {}, label), el('dd', {}, value)]));

/** Takes [label, value, tone] triples. */
export const tiles = (figures) =>
  el('dl', { class: 'tiles' }, figures.map(([label, value, tone]) => el('div', { class: tone }, el('dt', {}, label), el('dd', {}, value))));

/** On a phone, a table of the kind "stacked" shows each cell beside its label. */
export const table = (kind, labels, rows) =>
  el('table', { class: kind },
    el('thead', {}, el('tr', {}, labels.map((label) => el('th', { scope: 'col' }, label)))),
    el('tbody', {}, rows.map((cells) => el('tr', {}, cells.map((cell, i) => el('td', { 'data-label': labels[i] }, cell))))));

/** Stands in for what load returns, or shows why it failed. Load may report its progress. */
export function later(load) {
  const waiting = el('p', { class: 'empty loading' }, 'Loading…');
  const slot = el('div', { class: 'slot' }, waiting);
  load((progress) => fill(waiting, progress)).catch(failure).then((content) => fill(slot, content));
  return slot;
}
