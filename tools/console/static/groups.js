import { chart, remember } from './chart.js';
import { h } from './dom.js';
import { age, compact, count, offset, plural } from './format.js';
import { badge, card, empty, filterBox, heading, meter, notice, pager, table, tiles, topicHref, topicLink } from './parts.js';
import { query } from './view.js';

const stateBadge = ({ state }) =>
  badge({ Stable: 'good', Empty: 'idle', Dead: 'idle' }[state] ?? 'warn', state.replace(/(?<=[a-z])[A-Z]/g, (c) => ' ' + c.toLowerCase()));

const totalLag = ({ lag, unknown }) => (unknown && lag != null ? 'at least ' : '') + count(lag);

const nameOf = (group) => group.name || '(no name)';

function lagMeter(rows) {
  const top = Math.max(...rows.map((row) => row.lag));
  return { title: '', cell: (row) => meter([row.lag / top, 'accent']) };
}

export function groups(view) {
  view.poll(async () => {
    const { filter } = view.params;
    const page = await view.get('groups?' + query(view.params));
    const columns = [
      { title: 'Group', kind: 'half', sort: 'name', cell: (g) => h('a.name', { href: '#/groups/' + g.link, title: g.name }, nameOf(g)) },
      { title: 'State', sort: 'state', cell: stateBadge },
      { title: 'Members', kind: 'number', sort: '-members', cell: (g) => count(g.members) },
      { title: 'Reads', kind: 'half', cell: (g) => h('span.muted', g.error ?? [g.topics?.join(', '), g.moreTopics > 0 && ` and ${g.moreTopics} more`]) },
      { title: 'Lag', kind: 'number', sort: '-lag', hint: 'Offsets from the commits to the partitions’ ends', cell: totalLag },
      lagMeter(page.rows),
    ];
    const none = filter
      ? empty('No group matches', 'Try a shorter part of its name.')
      : empty('No groups yet', 'A group appears here once a consumer joins it or commits. For example:', h('code.command', 'millrace consume orders --group billing'));
    view.draw('Groups',
      heading('Groups', { note: plural(page.total, filter ? 'matching group' : 'group') }),
      h('section.card', h('header', filterBox('Filter groups', view)), page.gaps?.map(notice), page.total ? table(columns, page.rows, view) : none, pager(page, view)));
  });
}

export function group(view) {
  const lags = [];
  view.poll(async () => {
    const g = await view.get(`group?group=${view.name}&${query({ page: view.params.page })}`);
    view.draw(nameOf(g),
      heading(nameOf(g), { parent: 'Groups', beside: [stateBadge(g), h('span.tag', `${g.protocol} protocol`), g.assignor && h('span.tag', { title: 'The assignor' }, g.assignor)] }),
      h('div.columns',
        tiles(
          ['Lag', h('span', { id: 'lag' }, totalLag(g)), g.lag === 1 ? 'record' : 'records'],
          ['Oldest unread record', age(g.seconds), g.seconds != null && 'old'],
          ['Members', count(g.members)],
          ['Coordinator', `Node ${g.coordinator}`]),
        chart('Lag', { points: remember(lags, { lag: g.lag }), format: compact, series: [{ name: 'Records', value: (p) => p.lag }] })),
      card('Partitions', null, g.table.total ? partitionTable(g.table.rows) : empty('Nothing to measure', 'It has no commits or assignments in topics that you may see.'), pager(g.table, view)),
      card('Members', g.roll?.length < g.members && h('span.muted', `The first ${g.roll.length}`),
        g.roll ? table(memberColumns, g.roll) : empty('No members', 'No consumer is running in this group.')));
  });
}

function partitionTable(rows) {
  const unread = (p) => topicHref(p.topic, `/records?partition=${p.partition}&from=offset&offset=${p.committed ?? 0}`);
  return table([
    { title: 'Topic', kind: 'half', cell: (p) => topicLink(p.topic) },
    { title: 'Partition', kind: 'number', cell: (p) => p.partition },
    { title: 'Client', kind: 'half', cell: (p) => [h('bdi', p.client || '–'), p.note && h('span.muted', { title: p.note }, ' · ', p.note)] },
    { title: 'Committed', kind: 'number', cell: (p) => offset(p.committed) },
    { title: 'End', kind: 'number', cell: (p) => offset(p.end) },
    { title: 'Oldest unread', kind: 'number', cell: (p) => age(p.lag ? p.seconds : null) },
    { title: 'Lag', kind: 'number', cell: (p) => (p.lag ? h('a', { href: unread(p), title: 'Browse the unread records' }, count(p.lag)) : count(p.lag)) },
    lagMeter(rows),
  ], rows);
}

const memberColumns = [
  { title: 'Client', kind: 'half', cell: (m) => m.client },
  { title: 'Member', kind: 'half', cell: (m) => h('code', { title: m.id }, m.id) },
  { title: 'Host', cell: (m) => h('code', m.host) },
  { title: 'Partitions', kind: 'number', cell: (m) => count(m.partitions) },
];
