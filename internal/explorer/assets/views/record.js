// One record: what it says, what the contracts made of it, and its proof.

import { el, fill } from '../dom.js';
import { capital, cut, exactTime, number } from '../format.js';
import { blockLink, contractHref, href, recordHref, recordLink, topicLink } from '../links.js';
import { hexOf, payloadCard } from '../payload.js';
import { toneOf } from '../records.js';
import { call, callForText } from '../rpc.js';
import { ruleSource } from '../rules.js';
import { save } from '../save.js';
import { missedPrefix, numbersOf } from '../series.js';
import { badge, card, code, columns, facts, failure, heading, later, linkButton, listing, note } from '../widgets.js';

const propertyLength = 1000;

const kinds = {
  genesis: 'The first record. It ties the ledger to its genesis file.',
  contract: 'A contract came into force. The payload is its source.',
  act: 'An act of governance took effect from the next record on. The payload has its terms and the members’ approvals.',
  emit: 'A contract published this message.',
  deadline: 'A deadline passed before the message that a contract was waiting for.',
};

const verdicts = {
  accepted: 'No rule failed, and the message was passed on to subscribers.',
  flagged: 'The message broke a rule. It was passed on to subscribers, with a notice.',
  rejected: 'The message broke a rule. It is recorded, but was delivered to nobody.',
};

const reasons = {
  unmet: 'was not met.',
  'not-evaluable': 'could not be worked out: a field is missing, a type is wrong, or the like.',
  'bad-payload': 'needs a value, and the payload has no single safe reading.',
  'too-costly': 'went past a limit on work or size.',
  missed: 'was missed.',
  reserved: 'publishes on this topic, so no client may.',
};

const propertyLabels = { payload_format: 'Payload format', message_expiry: 'Expiry in seconds', content_type: 'Content type', response_topic: 'Response topic' };

function meaning({ kind, verdict, checks }) {
  if (kind !== 'publish' && kind !== 'will') return kinds[kind] ?? `The ledger recorded this entry of the kind “${kind}”.`;
  const will = kind === 'will' ? 'This is the will of a client whose connection was lost. ' : '';
  return will + (checks.length ? verdicts[verdict] : 'No contract covers this topic, so the message was passed on to subscribers.');
}

async function breaches({ contract, version, failed }, signal) {
  // The verdict is worth showing even if its contract cannot be read.
  const { contracts, error } = await call('GetContracts', { contract }, signal).catch((cause) => ({ error: cause }));
  const source = contracts?.find((candidate) => candidate.version === version)?.source ?? '';
  return [failed.map(({ rule, reason }) => {
    const text = ruleSource(source, rule);
    return el('div', { class: 'breach' },
      el('p', {}, reason === 'missed' ? 'The deadline ' : 'The rule ', el('strong', {}, rule), ` ${reasons[reason] ?? `failed: ${reason}.`}`),
      text && listing(text));
  }), error && failure(error)];
}

function checkCard(check, signal) {
  const link = el('a', { href: contractHref(check.contract, { version: check.version }) }, `${check.contract}, version ${check.version}`);
  return card(['Contract ', link], check.failed ? later(() => breaches(check, signal)) : note('No rule failed.'),
    check.failed && badge(`${check.failed.length} failed`, 'warn'));
}

function propertyCard({ user = [], correlation_data: correlation, ...others }) {
  return card('MQTT properties', facts([
    ...Object.entries(others).map(([name, value]) => [propertyLabels[name] ?? name, String(value)]),
    ...(correlation === undefined ? [] : [['Correlation data', hexOf(correlation, propertyLength)]]),
    ...user.map(({ name, value }) => [code(cut(name, propertyLength)), value]),
  ].map(([label, value]) => [label, code(cut(value, propertyLength))])));
}

function proofCard({ index }, signal) {
  const file = `proof-${index}.json`;
  const outcome = el('div', { class: 'slot', role: 'status' });
  const download = () => fill(outcome, later(async () => {
    save(file, await callForText('GetProof', { index }, signal));
    return note('Downloaded as ', code(file), '.');
  }));
  return card('Proof', [
    note('The proof shows that the validators signed a ledger that holds this record. Check it offline, with a genesis file that you trust:'),
    listing(`sealmq verify --genesis genesis.json ${file}`),
    outcome,
  ], el('button', { id: 'download-proof', class: 'primary', onclick: download }, 'Download proof'));
}

const detailCard = (r) => card('Details', facts([
  ['Topic', topicLink(r.topic)],
  ['Number in topic', number(r.seq)],
  ['Kind', r.kind],
  ['Block', blockLink(r.height)],
  ['Ledger time', exactTime(r.time)],
  ['Member', r.member],
  ['Node', r.node],
  ['Device', r.device && code(r.device)],
  ['Received', Date.parse(r.received) > 0 && exactTime(r.received)],
  ['QoS', r.qos],
  ['Retained', r.retain && 'yes'],
  ['Replaces', r.replaces > 0 && recordLink(r.replaces)],
  ['Salt', r.salt && code(r.salt)],
]));

function chartLink(r) {
  if (r.kind === 'deadline') return linkButton('Chart this topic', href('chart', { topic: r.topic.slice(missedPrefix.length) }));
  return numbersOf(r).size > 0 && linkButton('Chart this topic', href('chart', { topic: r.topic }));
}

export const record = ({ id, signal }) => [
  heading(`Record ${number(id)}`, null, id > 0 && linkButton('← Previous', recordHref(id - 1)), linkButton('Next →', recordHref(id + 1))),
  later(async () => {
    const r = await call('GetRecord', { index: id }, signal);
    return [
      el('div', { class: `notice verdict ${toneOf(r.verdict)}` }, el('p', {}, el('strong', {}, capital(r.verdict), ' ', code(cut(r.topic, 120))), meaning(r)), chartLink(r)),
      columns(
        [payloadCard(r), r.checks.map((check) => checkCard(check, signal)), Object.keys(r.properties ?? {}).length > 0 && propertyCard(r.properties)],
        [detailCard(r), proofCard(r, signal)]),
    ];
  }),
];
