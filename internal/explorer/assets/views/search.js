// Records by topic filter, time, member and verdict, a page at a time.

import { el } from '../dom.js';
import { choiceField, foldable, form, rangeFields, textField } from '../form.js';
import { count, cut, number } from '../format.js';
import { go, href } from '../links.js';
import { recordTable } from '../records.js';
import { findRecords } from '../rpc.js';
import { card, empty, heading, later, linkButton } from '../widgets.js';

const pageSize = 50;

async function results(params, signal) {
  const { topic, member, verdict, from, until, cursor, order } = params;
  const reverse = order !== 'oldest';
  const { records, next } = await findRecords({ topic, member, verdict, from, until, cursor, reverse }, pageSize, signal);
  const more = next !== undefined;
  const nothing = more
    ? `Nothing matches as far as record ${number(next)}, but there is more of the ledger to search.`
    : `No ${cursor ? 'more ' : ''}records match.${topic === '#' ? ' The filter # leaves out topics that start with $.' : ''}`;
  const onward = records.length ? `${reverse ? 'Older' : 'Newer'} records` : 'Keep searching';
  return card(count(records.length, 'record') + (more || cursor ? ' on this page' : ''),
    [
      records.length ? recordTable(records) : empty(nothing),
      (more || cursor) && el('div', { class: 'actions pager' },
        cursor && linkButton('First page', href('search', { ...params, cursor: undefined })),
        more && linkButton(onward, href('search', { ...params, cursor: next }))),
    ],
    topic && records.length > 0 && linkButton('Chart', href('chart', { topic, from, until })));
}

const chosen = ({ topic, member, verdict, from, until }) => [topic, member, verdict, (from || until) && 'a time range'].filter(Boolean).join(', ');

export const search = ({ params, signal }) => [
  heading('Search', 'In a topic filter, + stands for one level and # for all the rest.'),
  foldable(`Filters: ${cut(chosen(params), 120) || 'none'}`, chosen(params), form((values) => go('search', values), 'Search',
    textField('Topic filter', 'topic', params.topic, 'fleet/+/temp', 'wide'),
    textField('Member', 'member', params.member, 'Any'),
    choiceField('Verdict', 'verdict', params.verdict, [['', 'Any'], ['accepted', 'Accepted'], ['flagged', 'Flagged'], ['rejected', 'Rejected']]),
    rangeFields(params),
    choiceField('Order', 'order', params.order, [['', 'Newest'], ['oldest', 'Oldest']]))),
  later(() => results(params, signal)),
];
