import { h } from './dom.js';
import { bytes, count, plural } from './format.js';
import { badge, heading, meter, notice, table } from './parts.js';

export const nodeBadge = ({ state }) => ({ up: badge('good', 'Up'), down: badge('bad', 'Down'), silent: badge('bad', 'Not answering') })[state];

export function nodes(view) {
  view.poll(async () => {
    const page = await view.get('nodes');
    const note = page.operator ? plural(page.nodes.length, 'node') : 'Disks are shown to users who may describe the cluster. The counts cover the topics that you may see.';
    view.draw('Nodes', heading('Nodes and disks', { note }), page.nodes.map(nodeCard));
  });
}

function nodeCard(node) {
  const troubled = node.state !== 'up' || node.disks?.some((d) => d.state === 'failed');
  return h('section.card.node', { class: troubled && 'bad' },
    h('header',
      h('div.row', h('h2', `Node ${node.id}`), nodeBadge(node), node.controller && h('span.tag', 'Controller'), node.serving && h('span.tag', 'Serves this console')),
      h('div.facts',
        h('code', node.address),
        node.rack && h('span', 'Rack ', h('b', node.rack)),
        h('span', 'Leads ', h('b', count(node.leaders))),
        h('span', 'Replicas ', h('b', count(node.replicas))))),
    node.error && notice(`It did not describe its disks: ${node.error}.`),
    node.disks && table(diskColumns, node.disks));
}

const diskBadge = ({ state }) => ({ healthy: badge('good', 'Healthy'), 'nearly full': badge('warn', 'Nearly full'), failed: badge('bad', 'Failed') })[state];
const working = (cell) => (disk) => (disk.state === 'failed' ? '–' : cell(disk));

const diskColumns = [
  { title: 'Data directory', kind: 'wide', cell: (d) => h('code', { title: d.path }, d.path) },
  { title: 'State', cell: diskBadge },
  { title: 'Replicas', kind: 'number', cell: working((d) => count(d.replicas)) },
  { title: 'Logs', kind: 'number', cell: working((d) => bytes(d.logs)) },
  { title: 'Free', kind: 'number', cell: working((d) => `${bytes(d.free)} of ${bytes(d.total)}`) },
  { title: 'Filesystem use', hint: 'The logs are the darker part', cell: working(diskUse) },
];

function diskUse(disk) {
  const used = 1 - disk.free / disk.total;
  return h('div.row', meter([used, disk.state === 'healthy' ? 'faint' : 'warn'], [disk.logs / disk.total, 'accent']), `${Math.round(100 * used)}%`);
}
