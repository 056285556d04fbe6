// A list of records, as every view shows it.

import { el } from './dom.js';
import { cut, time } from './format.js';
import { recordLink, topicLink } from './links.js';
import { preview } from './payload.js';
import { badge, table } from './widgets.js';

const topicLength = 120;

export const toneOf = (verdict) => ({ accepted: 'good', flagged: 'warn', rejected: 'bad' })[verdict];

export const failedRules = ({ checks }) => checks.flatMap((check) => (check.failed ?? []).map(({ rule }) => rule)).join(', ');

export const recordTable = (records) =>
  table('records', ['Record', 'Time', 'Topic', 'Payload', 'Member', 'Verdict'], records.map((record) => [
    recordLink(record.index),
    time(record.time),
    [topicLink(record.topic, cut(record.topic, topicLength)), record.kind !== 'publish' && el('span', { class: 'kind' }, record.kind)],
    preview(record),
    record.member,
    [badge(record.verdict, toneOf(record.verdict)), el('span', { class: 'rules' }, cut(failedRules(record), topicLength))],
  ]));
