// Keeps asking the node how it is, and says so at the top of every view.

import { el, fill } from './dom.js';
import { capital, time } from './format.js';
import { call, Unreachable } from './rpc.js';

const interval = 1000;
const patience = 8000;

const watchers = new Set();
let latest;

/** Calls back with the newest report, {status, error}, until the signal. After an error the status is the last one known. */
export function watchStatus(watcher, signal) {
  watchers.add(watcher);
  signal.addEventListener('abort', () => watchers.delete(watcher));
  if (latest) watcher(latest);
}

function describe({ status, error, heard }) {
  if (error) {
    const age = heard ? `What you see may be out of date: the node last answered at ${time(heard)}. ` : '';
    return ['bad', error instanceof Unreachable ? 'Unreachable' : 'No status', `${capital(error.message)} ${age}This page keeps trying.`];
  }
  if (status.healthy) return ['good', 'Healthy', ''];
  return ['warn', 'Not recording', `${status.node} cannot record new messages: ${status.problem}. What it has recorded can still be read.`];
}

export async function pollStatus(badge, banner) {
  for (let shown; ; await new Promise((resolve) => setTimeout(resolve, interval))) {
    if (document.hidden && latest) continue;
    latest = await call('GetStatus', {}, AbortSignal.timeout(patience)).then(
      (status) => ({ status, heard: Date.now() }),
      (error) => ({ ...latest, error }),
    );
    const [tone, word, trouble] = describe(latest);
    // A screen reader announces every change to these two.
    if (shown !== trouble) {
      shown = trouble;
      fill(badge, word).className = `badge ${tone}`;
      fill(banner, trouble && el('p', { class: `notice ${tone}` }, trouble));
    }
    for (const watcher of watchers) watcher(latest);
  }
}
