// Shows the view that the address names.

import { fill, plain } from './dom.js';
import { go, href } from './links.js';
import { pollStatus } from './status.js';
import { block } from './views/block.js';
import { chart } from './views/chart.js';
import { contract, contracts } from './views/contracts.js';
import { live } from './views/live.js';
import { record } from './views/record.js';
import { search } from './views/search.js';
import { heading, linkButton } from './widgets.js';

// Each view has its pattern, and the tab that it belongs under.
const routes = [
  [/^$/, live, ''],
  [/^search$/, search, 'search'],
  [/^chart$/, chart, 'chart'],
  [/^contracts$/, contracts, 'contracts'],
  [/^contract$/, contract, 'contracts'],
  [/^block\/(\d{1,15})$/, block],
  [/^record\/(\d{1,15})$/, record],
  [/^/, () => heading('No such page', 'This address names no view of the explorer.', linkButton('Go to the live view', href('')))],
];

const main = document.querySelector('main');
let visit;

function show() {
  visit?.abort();
  visit = new AbortController();
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)(.*)/);
  const [pattern, view, tab] = routes.find(([candidate]) => candidate.test(path));
  const params = Object.fromEntries(new URLSearchParams(query));
  fill(main, view({ id: Number(path.match(pattern)[1]), params, signal: visit.signal }));
  document.title = `${plain(main.querySelector('h1').textContent)} · sealmq`;
  for (const link of document.querySelectorAll('nav a')) link.setAttribute('aria-current', link.hash === href(tab) && 'page');
}

addEventListener('hashchange', () => {
  show();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});

document.querySelector('#jump').addEventListener('submit', (event) => {
  event.preventDefault();
  const { value } = event.target.elements.target;
  if (/^\s*\d[\d,]*\s*$/.test(value)) go(`record/${value.replace(/\D/g, '')}`);
  else go('search', { topic: value });
  event.target.reset();
});

show();
pollStatus(document.querySelector('#health'), document.querySelector('#trouble'));
