// The newest records and blocks, and the nodes of the network.

import { el, fill } from '../dom.js';
import { clock, count, number } from '../format.js';
import { blockLink, href } from '../links.js';
import { recordTable } from '../records.js';
import { call, findRecords } from '../rpc.js';
import { watchStatus } from '../status.js';
import { badge, card, code, empty, failure, heading, linkButton, note, table, tiles } from '../widgets.js';

const shownRecords = 8;
const shownBlocks = 6;

const summary = ({ node, healthy }) => `This node, ${node}, ${healthy ? 'is up to date and can' : 'cannot'} record messages.`;

function figures({ head, nodes }) {
  const validators = nodes.filter(({ validator }) => validator);
  const online = validators.filter((node) => node.online).length;
  return tiles([
    ['Records', number(head.size)],
    ['Blocks', number(head.height)],
    ['Validators online', `${online} of ${validators.length}`, online < validators.length && 'warn'],
    ['Newest block', head.height ? clock(head.time) : 'None yet'],
  ]);
}

const nodeTable = (nodes) => table('compact', ['Node', 'Member', 'Height', 'State'], nodes.map((node) => [
  [node.name, !node.validator && el('span', { class: 'kind' }, 'follower')],
  node.member,
  number(node.height),
  node.online ? badge('online', 'good') : badge('offline', 'bad'),
]));

const blockTable = (blocks) => table('compact', ['Block', 'Time', 'Holds', 'Hash'], blocks.map((block) => [
  blockLink(block.height), clock(block.time), count(block.size - block.first, 'record'), code(block.hash.slice(0, 8)),
]));

export function live({ signal }) {
  const [totals, records, blocks, nodes] = [0, 1, 2, 3].map(() => el('div', { class: 'slot' }, el('p', { class: 'empty loading' }, 'Loading…')));
  const sentence = el('span', {}, 'Asking the node…');
  let paused = false;
  let busy = false;
  let shownHeight;

  // Replacing a link that the keyboard is on would lose the visitor's place.
  const holdsFocus = (slot) => slot.querySelector(':focus-visible') !== null;

  async function update(slot, load) {
    if (holdsFocus(slot)) return false;
    try {
      const content = await load();
      if (paused || holdsFocus(slot)) return false;
      fill(slot, content);
      return true;
    } catch (error) {
      fill(slot, failure(error));
      return false;
    }
  }

  watchStatus(async ({ status, error }) => {
    if (error) fill(sentence, status ? 'This is the last that the node said.' : 'The node has said nothing yet.');
    if (!status) for (const slot of [totals, records, blocks, nodes]) fill(slot, slot !== totals && empty('Waiting for the node.'));
    if (error || paused) return;
    fill(sentence, summary(status));
    fill(totals, figures(status));
    fill(nodes, nodeTable(status.nodes), note('Chain ', code(status.head.chain_id)));
    if (busy || shownHeight === status.head.height) return;
    busy = true;
    const updated = await Promise.all([
      update(records, async () => recordTable((await findRecords({ reverse: true }, shownRecords, signal)).records)),
      update(blocks, async () => blockTable((await call('GetBlocks', { limit: shownBlocks }, signal)).blocks)),
    ]);
    shownHeight = updated.every(Boolean) ? status.head.height : undefined;
    busy = false;
  }, signal);

  const pause = el('button', { onclick: () => fill(pause, (paused = !paused) ? 'Resume' : 'Pause') }, 'Pause');
  return [
    heading('Live ledger', sentence, pause),
    totals,
    card('Latest records', records, linkButton('Flagged', href('search', { verdict: 'flagged' })), linkButton('All', href('search'))),
    el('div', { class: 'columns even' }, card('Latest blocks', blocks), card('Validators', nodes)),
  ];
}
