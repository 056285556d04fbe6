// The contracts of the ledger, and one contract with its versions, source and state.

import { el } from '../dom.js';
import { form, textField } from '../form.js';
import { number, time } from '../format.js';
import { parseDigits } from '../json.js';
import { contractHref, go, recordLink, topicLink } from '../links.js';
import { call, callForText } from '../rpc.js';
import { badge, card, code, columns, empty, facts, heading, later, linkButton, listing, table } from '../widgets.js';

const statesPerPage = 50;

const lines = (items) => items.map((item) => el('div', {}, item));

const standing = (version) => (version.in_force ? badge('in force', 'good') : badge('not in force'));

const topics = (version) => lines(version.topics.map((filter) => topicLink(filter)));

const parties = (version) => version.parties.join(', ') || 'All members';

export const contracts = ({ signal }) => [
  heading('Contracts', 'The rules that the members agreed on. Every node runs them on every message that they cover.'),
  later(async () => {
    const versions = (await call('GetContracts', {}, signal)).contracts;
    const newest = [...new Map(versions.map((version) => [version.name, version])).values()];
    return el('div', { class: 'card' }, newest.length
      ? table('stacked', ['Contract', 'Version', 'Topics', 'Parties', 'State'], newest.map((version) => [
        el('a', { href: contractHref(version.name) }, version.name), version.version, topics(version), parties(version), standing(version),
      ]))
      : empty('This ledger has no contracts, so it accepts every message.'));
  }),
];

async function states({ name, version, from }, signal) {
  const page = parseDigits(await callForText('GetContractState', { contract: name, from, limit: statesPerPage }, signal));
  const pairs = (values, show) => lines(Object.entries(values).sort().map(([label, value]) => [el('span', { class: 'remark' }, `${label} `), show(value)]));
  return card(`State at block ${number(page.height)}`, [
    (from || page.next) && form((values) => go('contract', { name, version, ...values }), 'Go', textField('Start at key', 'from', from, '', 'wide')),
    page.states.length
      ? table('stacked', ['Key', 'Fields', 'Deadlines due', 'Last message'], page.states.map((state) => [
        code(state.key), pairs(state.fields, (value) => code(String(value))), pairs(state.deadlines, time),
        lines([time(state.last_message), topicLink(state.topic)]),
      ]))
      : empty(from ? 'The contract keeps nothing from this key on.' : 'The contract keeps nothing at present.'),
    page.next && el('div', { class: 'actions pager' }, linkButton('More keys', contractHref(name, { version, from: page.next }))),
  ]);
}

export const contract = ({ params, signal }) => (!params.name ? contracts({ signal }) : [
  heading(params.name, 'Contract'),
  later(async () => {
    const versions = (await call('GetContracts', { contract: params.name }, signal)).contracts;
    const shown = params.version ? versions.find(({ version }) => version === Number(params.version)) : versions.at(-1);
    if (!shown) throw new Error(`This contract has no version ${params.version}. Its newest is ${versions.at(-1).version}.`);
    return [
      columns(card(`Source of version ${shown.version}`, listing(shown.source), standing(shown)), [
        card('Scope', facts([['Topics', topics(shown)], ['Parties', parties(shown)]])),
        card('Versions', table('compact', ['Version', 'From record', 'State'], versions.toReversed().map((version) => [
          el('a', { href: contractHref(version.name, { version: version.version }) }, `Version ${version.version}`), recordLink(version.index), standing(version),
        ]))),
      ]),
      later(() => states(params, signal)),
    ];
  }),
]);
