// Calls the node that served the page.

import { tryParse } from './json.js';
import { query } from './links.js';

/** The node gave no answer at all. */
export class Unreachable extends Error {}

// Longer than the node itself waits for a turn and for a checkpoint.
const patience = 30_000;
// A search that finds nothing in this many calls stops, and offers to go on.
const callsPerPage = 20;

async function request(method, params, signal) {
  // Built from the origin, since fetch refuses an address that holds a password.
  const url = new URL(`rpc/${method}${query(params)}`, location.origin + location.pathname);
  let response, text;
  try {
    response = await fetch(url, { credentials: 'same-origin', cache: 'no-store', signal: AbortSignal.any([signal, AbortSignal.timeout(patience)]) });
    text = await response.text();
  } catch (cause) {
    throw new Unreachable('The node does not answer. It may be stopped, or your connection may be down.', { cause });
  }
  if (response.status === 401) throw new Error('The node wants a user name and password. Reload the page to sign in.');
  const reply = tryParse(text);
  if (reply?.error?.message) throw new Error(reply.error.message);
  if (!reply?.result) throw new Error(`The node answered with HTTP status ${response.status} and no result. Try again, or ask another node.`);
  return { text, result: reply.result };
}

export const call = async (method, params, signal) => (await request(method, params, signal)).result;

/** Returns the JSON of a result exactly as the node wrote it. It is the last member of the envelope. */
export async function callForText(method, params, signal) {
  const { text } = await request(method, params, signal);
  return text.slice(text.indexOf('"result":') + '"result":'.length, text.lastIndexOf('}'));
}

/** Fills one page of records. The node's own pages may be short or empty and still have a next. */
export async function findRecords(search, limit, signal) {
  const records = [];
  let next = search.cursor;
  for (let calls = 0; calls < callsPerPage; calls++) {
    const page = await call('QueryRecords', { ...search, cursor: next, limit: limit - records.length }, signal);
    records.push(...page.records);
    next = page.next;
    if (next === undefined || records.length === limit) break;
  }
  return { records, next };
}
