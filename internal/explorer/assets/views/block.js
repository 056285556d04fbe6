// One block and its records. A block may hold very many, so they come a page at a time.

import { el } from '../dom.js';
import { count, exactTime, number } from '../format.js';
import { href } from '../links.js';
import { recordTable } from '../records.js';
import { call, findRecords } from '../rpc.js';
import { card, code, empty, facts, heading, later, linkButton } from '../widgets.js';

const pageSize = 100;

async function recordCard({ height, first, size }, cursor, signal) {
  if (first === size) return card('No records', empty('This block added no record to the ledger.'));
  const start = cursor > first && cursor < size ? cursor : first;
  const { records } = await findRecords({ cursor: start }, Math.min(pageSize, size - start), signal);
  const end = start + records.length;
  const page = (label, from) => linkButton(label, href(`block/${height}`, { cursor: from }));
  return card(count(size - first, 'record'), [
    recordTable(records),
    records.length < size - first && el('div', { class: 'actions pager' },
      start > first && page('Earlier records', Math.max(first, start - pageSize)), end < size && page('Later records', end)),
  ]);
}

export const block = ({ id, params, signal }) => [
  heading(`Block ${number(id)}`, null, id > 1 && linkButton('← Previous', href(`block/${id - 1}`)), linkButton('Next →', href(`block/${id + 1}`))),
  later(async () => {
    const { blocks: [head] } = await call('GetBlocks', { height: id, limit: 1 }, signal);
    return [
      card('Summary', facts([
        ['Ledger time', exactTime(head.time)],
        ['Hash', code(head.hash)],
        ['Ledger after it', count(head.size, 'record')],
        ['Merkle root', code(head.root)],
        ['Chain', code(head.chain_id)],
      ])),
      await recordCard(head, Number(params.cursor), signal),
    ];
  }),
];
