// Routes. An address is #/SECTION/NAME/TAB?PARAMETERS, where a browser tidies no "..".

import { h, patch } from './dom.js';
import { group, groups } from './groups.js';
import { login } from './login.js';
import { nodes } from './nodes.js';
import { overview } from './overview.js';
import { empty } from './parts.js';
import { records } from './records.js';
import { partitions, settings, topics } from './topics.js';
import { api, showTrouble, View } from './view.js';

const pages = new Map([
  ['', overview],
  ['nodes', nodes],
  ['topics', topics],
  ['topics/*', partitions],
  ['topics/*/records', records],
  ['topics/*/settings', settings],
  ['groups', groups],
  ['groups/*', group],
]);

const main = document.querySelector('main');
let session, view;

const missing = (view) => view.draw('Not found', h('section.card', empty('Not found', 'The console has no such page.')));

function route() {
  if (!session) return;
  const [, path, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)/);
  const [section, name, tab] = path.split('/');
  const locked = session.login_needed && !session.user;
  const page = pages.get([section, name === undefined ? '' : '*', tab].filter(Boolean).join('/')) ?? missing;

  document.body.classList.toggle('locked', locked);
  for (const link of document.querySelectorAll('.bar nav a')) link.ariaCurrent = link.dataset.section === section ? 'page' : null;
  patch(document.getElementById('account'), session.user && [
    h('bdi.muted', session.user),
    session.login_needed && h('button.quiet', { type: 'button', onclick: logOut }, 'Log out'),
  ]);
  view?.leave();
  view = new View(name, Object.fromEntries(new URLSearchParams(search)), start);
  main.replaceChildren(h('p.loading', 'Loading…'));
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  if (locked) login(view, enter);
  else page(view);
}

function enter(answer) {
  session = answer;
  showTrouble(null);
  route();
}

const logOut = () =>
  api('logout', { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: '{}' }).then(enter, (error) => showTrouble(error.message));

function start() {
  view?.leave();
  api('session').then(enter, (error) => {
    showTrouble(`${error.message} Trying again…`);
    setTimeout(start, 2000);
  });
}

function switchTheme() {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  localStorage.theme = root.theme = dark ? 'light' : 'dark';
}

function focusSearch(event) {
  const box = document.querySelector('input[type=search]');
  if (event.key !== '/' || !box || event.target.matches('input, select')) return;
  event.preventDefault();
  box.select();
}

addEventListener('hashchange', route);
addEventListener('keydown', focusSearch);
document.getElementById('theme').onclick = switchTheme;
start();
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
