// Shows a payload as text, JSON or hex, whatever its bytes and its size.

import { el, fill } from './dom.js';
import { count, number } from './format.js';
import { indent, tryParse } from './json.js';
import { save } from './save.js';
import { card, code, empty, facts, listing, note } from './widgets.js';

const previewBytes = 96;
const textBytes = 16 << 10;
const hexBytes = 2 << 10;

const sizeOf = (base64) => (base64.length / 4) * 3 - base64.slice(-2).split('=').length + 1;

/** Decodes no more than is asked for. */
function bytesOf(base64, limit = Infinity) {
  const binary = atob(base64.slice(0, Math.ceil(limit / 3) * 4));
  const bytes = new Uint8Array(Math.min(binary.length, limit));
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** Returns the start of a payload as text, or undefined if that is not UTF-8. */
export function textOf(base64, limit) {
  try {
    // As a stream, the decoder holds back a character that the limit has split.
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytesOf(base64, limit), { stream: sizeOf(base64) > limit });
  } catch {
    return undefined;
  }
}

export const hexOf = (base64, limit) => Array.from(bytesOf(base64, limit), (byte) => byte.toString(16).padStart(2, '0')).join(' ');

/** One line, for a table. */
export function preview({ payload }) {
  const remark = (text) => el('span', { class: 'remark' }, text);
  if (payload === undefined) return remark('withheld');
  if (payload === '') return remark('empty');
  const text = textOf(payload, previewBytes);
  if (text === undefined) return remark(`${count(sizeOf(payload), 'byte')}, binary`);
  return code(text.replace(/\r?\n\s*/g, ' ') + (sizeOf(payload) > previewBytes ? '…' : ''));
}

function readings(payload) {
  const size = sizeOf(payload);
  const part = (text, limit) => [listing(text), size > limit && note(`These are the first ${number(limit)} of ${count(size, 'byte')}. Download the payload for the rest.`)];
  const text = textOf(payload, textBytes);
  const isJSON = size <= textBytes && tryParse(text) instanceof Object;
  return [
    isJSON && ['JSON', () => listing(indent(text))],
    text !== undefined && ['Text', () => part(text, textBytes)],
    ['Hex', () => part(hexOf(payload, hexBytes).replace(/(.{47}) /g, '$1\n'), hexBytes)],
  ].filter(Boolean);
}

export function payloadCard({ payload, commitment, index }) {
  if (payload === undefined) {
    return card('Payload', [
      note('The body of this record is withheld: it was erased, or you may not read it. Its commitment stands in for it, so the proof still verifies.'),
      facts([['Commitment', code(commitment)]]),
    ]);
  }
  if (payload === '') return card('Payload', empty('The payload is empty.'));
  const shown = el('div', { class: 'slot payload' });
  const tabs = readings(payload).map(([name, show]) => el('button', {
    onclick: (event) => {
      for (const tab of tabs) tab.setAttribute('aria-pressed', tab === event.currentTarget);
      fill(shown, show());
    },
  }, name));
  tabs[0].click();
  return card('Payload', shown,
    el('div', { class: 'tabs', role: 'group', 'aria-label': 'Show the payload as' }, tabs),
    el('button', { onclick: () => save(`payload-${index}.bin`, bytesOf(payload)) }, `Download ${count(sizeOf(payload), 'byte')}`));
}
