// Hands the visitor a file.

import { el } from './dom.js';

// Long enough for any browser to have started the download.
const keepFor = 60_000;

export function save(name, content) {
  // With this type no browser shows the content as a page of this origin.
  const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  el('a', { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), keepFor);
}
