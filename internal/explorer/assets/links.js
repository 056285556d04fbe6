// The address of each view.

import { el } from './dom.js';
import { number } from './format.js';

/** Writes a query string, without the parameters that are not set. */
export function query(params) {
  const given = Object.entries(params).filter(([, value]) => value != null && value !== '');
  return given.length ? `?${new URLSearchParams(given)}` : '';
}

export const href = (view, params = {}) => `#/${view}${query(params)}`;

/** Opens a view, or loads it afresh if it is open already. */
export function go(view, params) {
  const before = location.hash;
  location.hash = href(view, params);
  if (location.hash === before) dispatchEvent(new HashChangeEvent('hashchange'));
}

export const recordHref = (index) => href(`record/${index}`);

export const recordLink = (index) => el('a', { href: recordHref(index) }, number(index));

export const blockLink = (height) => el('a', { href: href(`block/${height}`) }, number(height));

export const contractHref = (name, params) => href('contract', { name, ...params });

export const topicLink = (topic, label = topic) => el('a', { class: 'topic', href: href('search', { topic }) }, label);
