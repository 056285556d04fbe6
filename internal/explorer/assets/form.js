// Forms whose fields are the parameters of a view's address.

import { el } from './dom.js';

const field = (label, control, size = '') => el('label', { class: size }, el('span', {}, label), control);

export const textField = (label, name, value, placeholder, size) =>
  field(label, el('input', { name, value, placeholder, autocapitalize: 'off', autocomplete: 'off', spellcheck: 'false' }), size);

/** Takes [value, text] options. */
export const choiceField = (label, name, chosen, options) =>
  field(label, el('select', { name }, options.map(([value, text]) => el('option', { value, selected: value === chosen }, text))));

function timeField(label, name, given) {
  const value = new Date(given ?? NaN).toJSON()?.slice(0, 19);
  return field(label, el('input', { type: 'datetime-local', step: 1, max: '9999-12-31T23:59:59', name, value }), 'when');
}

export const rangeFields = ({ from, until }) => [timeField('From (UTC)', 'from', from), timeField('Until (UTC)', 'until', until)];

const valueOf = ({ type, value }) => (type === 'datetime-local' && value ? new Date(`${value}Z`).toJSON() : value);

/** On a phone a form would push its results off the screen, so once they are there it starts folded. */
export const foldable = (summary, hasResults, content) =>
  el('details', { class: 'fold', open: !hasResults || !matchMedia('(max-width: 860px)').matches }, el('summary', {}, summary), content);

/** Calls submit with the fields' values by name. */
export function form(submit, action, ...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    const controls = [...event.target.elements].filter((control) => control.name);
    submit(Object.fromEntries(controls.map((control) => [control.name, valueOf(control)])));
  };
  return el('form', { class: 'fields', onsubmit }, fields, el('button', { class: 'primary' }, action));
}
