import { chart } from './chart.js';
import { h } from './dom.js';
import { byteRate, bytes, compact, count, millis, plural } from './format.js';
import { nodeBadge } from './nodes.js';
import { card, meter, table, tiles, topicLink } from './parts.js';
import { noTopics } from './topics.js';

export function overview(view) {
  view.poll(async () => {
    const page = await view.get('overview');
    const history = page.operator && (await view.get('charts'));
    const up = page.nodes.filter((n) => n.state === 'up').length;
    view.draw('Overview',
      health(page),
      tiles(
        ['Nodes up', `${up} of ${page.nodes.length}`],
        ['Topics', count(page.topics)],
        ['Partitions', count(page.partitions)],
        ['Records written', page.topics ? compact(page.rate) : '0', 'a second'],
        page.operator && ['On disk', bytes(page.stored), 'all replicas']),
      history ? charts(history) : h('p.muted', 'Charts and disks are shown to users who may describe the cluster.'),
      h('div.columns', busiest(page), nodeList(page)));
  });
}

function health({ findings, nodes, cluster, operator }) {
  const tone = findings.some((f) => f.grave) ? 'bad' : findings.length ? 'warn' : 'good';
  const title = { good: 'The cluster is healthy', warn: 'The cluster needs a look', bad: 'The cluster needs attention' }[tone];
  const mark = tone === 'good' ? 'M7.5 12.5l3 3 6-7' : 'M12 7v6M12 17h0';
  return h('section.health', { class: tone },
    h('svg', { viewBox: '0 0 24 24', 'aria-hidden': 'true' }, h('circle', { cx: 12, cy: 12, r: 12 }), h('path', { d: mark })),
    h('div',
      h('h1', title),
      findings.length
        ? h('ul', findings.map((f) => h('li', { class: f.grave ? 'bad' : 'warn' }, h('a', { href: '#/' + f.page }, f.text), ' ', h('span.muted', f.advice))))
        : h('p.muted', `${nodes.length === 1 ? 'Its one node is' : `All ${nodes.length} nodes are`} up, and every partition ${operator ? '' : 'that you may see '}has a leader and all of its replicas in sync.`)),
    h('code.muted', { title: 'The cluster’s id' }, cluster));
}

function charts({ node, points }) {
  const fields = (names) => Object.entries(names).map(([field, name]) => ({ name, value: (p) => p[field] }));
  const latencies = (names) => Object.entries(names).map(([field, name]) => ({ name, value: (p) => p.latency?.[field] }));
  const timed = { points, format: millis, least: 0.1, blank: 'Nothing was produced here lately' };
  return [
    h('h2.section', `Node ${node}`, h('span.muted', 'which serves this console')),
    h('div.columns',
      chart('Throughput', { points, format: byteRate, least: 1000, series: fields({ bytesIn: 'In', bytesOut: 'Out' }) }),
      chart('Records a second', { points, format: compact, series: fields({ recordsIn: 'In', recordsOut: 'Out' }) }),
      chart('Produce latency', { ...timed, series: latencies({ p50: 'Median', p99: '99th percentile' }) }),
      chart('Mean by stage', { ...timed, stacked: true, series: latencies({ queue: 'Queue', sync: 'Sync', replication: 'Replication', send: 'Send' }) })),
  ];
}

function busiest({ busiest, operator }) {
  const top = Math.max(...busiest.map((t) => t.rate));
  return card('Busiest topics', h('a', { href: '#/topics?sort=-rate' }, 'All topics'), busiest.length
    ? table([
      { title: 'Topic', kind: 'wide', cell: (t) => topicLink(t.name) },
      operator && { title: 'Size', kind: 'number', cell: (t) => bytes(t.size) },
      { title: 'Records/s', kind: 'number', cell: (t) => compact(t.rate) },
      { title: '', cell: (t) => meter([t.rate / top, 'accent']) },
    ], busiest)
    : noTopics());
}

function nodeList({ nodes }) {
  return card('Nodes', h('a', { href: '#/nodes' }, 'Nodes and disks'), table([
    { title: 'Node', cell: (n) => h('strong', n.id) },
    { title: 'Address', kind: 'wide', cell: (n) => h('code', n.address) },
    { title: 'Leads', kind: 'number', cell: (n) => plural(n.leaders, 'partition') },
    { title: 'State', cell: nodeBadge },
  ], nodes));
}
