import { chart, remember } from './chart.js';
import { h } from './dom.js';
import { bytes, compact, count, offset, plural, sentence } from './format.js';
import { badge, card, empty, filterBox, heading, pager, table, tiles, topicHref, topicLink } from './parts.js';
import { query } from './view.js';

const inOffsets = 'Counted in offsets, so with transactions’ markers and compacted records';

export const noTopics = () => empty('No topics yet', 'Topics that you may see appear here. To make one:', h('code.command', 'millrace topic create orders --partitions 6'));

function healthBadge({ offline, stalled, underReplicated }) {
  if (offline) return badge('bad', `${count(offline)} offline`);
  if (stalled) return badge('bad', `${count(stalled)} below minimum`);
  return underReplicated ? badge('warn', `${count(underReplicated)} under-replicated`) : badge('good', 'In sync');
}

export function topics(view) {
  view.poll(async () => {
    const { filter, internal } = view.params;
    const page = await view.get('topics?' + query(view.params));
    const columns = [
      { title: 'Topic', kind: 'wide', sort: 'name', cell: (t) => [topicLink(t.name), t.internal && h('span.tag', 'Internal')] },
      { title: 'Partitions', kind: 'number', sort: '-partitions', cell: (t) => count(t.partitions) },
      { title: 'Replicas', kind: 'number', sort: '-replicas', cell: (t) => t.replicas },
      { title: 'Records', kind: 'number', sort: '-records', hint: inOffsets, cell: (t) => count(t.records) },
      { title: 'Size', kind: 'number', sort: '-size', hint: 'Of one replica', cell: (t) => bytes(t.size) },
      { title: 'Records/s', kind: 'number', sort: '-rate', cell: (t) => compact(t.rate) },
      { title: 'Health', sort: '-health', cell: healthBadge },
    ];
    const toggle = h('input', { type: 'checkbox', checked: !!internal, onchange: (event) => view.set({ internal: event.target.checked && 1, page: null }) });
    view.draw('Topics',
      heading('Topics', { note: plural(page.total, filter ? 'matching topic' : 'topic') }),
      h('section.card',
        h('header', filterBox('Filter topics', view), h('label.row.muted', toggle, 'Show internal topics')),
        page.total ? table(columns, page.rows, view) : filter ? empty('No topic matches', 'Try a shorter part of its name.') : noTopics(),
        pager(page, view)));
  });
}

// topicHead is the top of each of a topic's pages.
export function topicHead(topic, current) {
  const tabs = { Partitions: '', Records: '/records', Settings: '/settings' };
  return [
    heading(topic.name, { parent: 'Topics', beside: healthBadge(topic) }),
    h('nav.tabs', { 'aria-label': 'This topic' }, Object.entries(tabs).map(([label, rest]) =>
      h('a', { href: topicHref(topic.name, rest), 'aria-current': label === current && 'page' }, label))),
  ];
}

export function partitions(view) {
  const rates = [];
  view.poll(async () => {
    const topic = await view.get(`topic?topic=${view.name}&${query({ page: view.params.page })}`);
    const columns = [
      { title: 'Partition', cell: (p) => h('a', { href: topicHref(topic.name, `/records?partition=${p.partition}`), title: 'Browse its records' }, p.partition) },
      { title: 'Leader', cell: (p) => (p.leader < 0 ? badge('bad', 'None') : `Node ${p.leader}`) },
      { title: 'Replicas', kind: 'wide', cell: (p) => [replicas(p), p.leader >= 0 && p.error && h('span.muted', p.error)] },
      { title: 'Start offset', kind: 'number', cell: (p) => offset(p.start) },
      { title: 'End offset', kind: 'number', cell: (p) => offset(p.end) },
      { title: 'Size', kind: 'number', cell: (p) => bytes(p.size) },
    ];
    view.draw(topic.name,
      topicHead(topic, 'Partitions'),
      h('div.columns',
        tiles(['Partitions', count(topic.partitions)], ['Replicas', topic.replicas, 'of each'], ['Records', count(topic.records)], ['Size', bytes(topic.size), 'one replica']),
        chart('Records a second', { points: remember(rates, { rate: topic.rate }), format: compact, series: [{ name: 'Written', value: (p) => p.rate }] })),
      h('section.card', table(columns, topic.table.rows), pager(topic.table, view)));
  });
}

function replicas({ replicas, inSync = [] }) {
  return replicas.map((id) => (inSync.includes(id)
    ? h('span.replica', { title: 'In sync' }, `Node ${id}`)
    : h('span.replica.behind', `Node ${id}, out of sync`)));
}

export function settings(view) {
  view.poll(async () => {
    const topic = await view.get(`topic?topic=${view.name}&settings`);
    const list = (title, own) => {
      const rows = topic.settings.filter((s) => s.own === own);
      return rows.length > 0 && card(title, null, h('dl.pairs', rows.map((s) => h('div', h('dt', s.key), h('dd', s.value || h('span.absent', 'empty'))))));
    };
    view.draw(topic.name, topicHead(topic, 'Settings'), topic.settingsError
      ? h('section.card', empty('The settings cannot be shown', sentence(topic.settingsError)))
      : [list('Set on this topic', true), list('Defaults', false)]);
  });
}
