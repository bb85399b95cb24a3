// The pieces that pages are made of.

import { h } from './dom.js';
import { count } from './format.js';

export const topicHref = (name, rest = '') => `#/topics/${encodeURIComponent(name)}${rest}`;

export const topicLink = (name) => h('a.name', { href: topicHref(name), title: name }, name);

// A tone is good, warn, bad or idle.
export const badge = (tone, text) => h('span.badge', { class: tone }, text);

export const notice = (text) => h('p.notice', text);

export const empty = (title, text, ...more) => h('div.empty', h('h2', title), h('p', text), more);

export function heading(title, { parent, note, beside } = {}) {
  return h('header.heading',
    parent && h('a.crumb', { href: '#/' + parent.toLowerCase() }, parent),
    h('div.row', h('h1', h('bdi', title)), beside),
    note && h('p.muted', note));
}

export const card = (title, aside, ...body) => h('section.card', h('header', h('h2', title), aside), body);

// Each tile is [label, value, note].
export const tiles = (...list) =>
  h('dl.tiles', list.filter(Boolean).map(([label, value, note]) => h('div', h('dt', label), h('dd', h('strong', value), note && h('small', note)))));

// meter draws shares of a whole, as [fraction, class], each over the one before.
export const meter = (...shares) =>
  h('svg.meter', { 'aria-hidden': 'true' }, shares.map(([fraction, tone]) =>
    h('rect', { class: tone, height: '100%', width: `${fraction > 0 ? Math.max(1, 100 * fraction) : 0}%` })));

// A column is {title, cell, kind, sort, hint}. Sort is the order that a first click on it asks view for.
export function table(columns, rows, view) {
  columns = columns.filter(Boolean);
  return h('div.scroll', h('table',
    h('thead', h('tr', columns.map((column) => columnHead(column, view)))),
    h('tbody', rows.map((row) => h('tr', columns.map(({ cell, kind }) => h('td', { class: kind }, cell(row))))))));
}

function columnHead({ title, kind, sort, hint }, view) {
  if (!sort || !view) return h('th', { class: kind, title: hint }, title);
  const key = sort.replace('-', '');
  const current = view.params.sort || 'name';
  const direction = current === key ? 'ascending' : current === '-' + key ? 'descending' : null;
  const next = { ascending: '-' + key, descending: key }[direction] ?? sort;
  return h('th', { class: kind, title: hint, 'aria-sort': direction },
    h('button', { type: 'button', onclick: () => view.set({ sort: next, page: null }) }, title));
}

export function pager({ page, pages }, view) {
  const turn = (label, to) =>
    h('button', { type: 'button', disabled: to < 1 || to > pages, onclick: () => view.set({ page: to }) }, label);
  return pages > 1 && h('footer', h('span.muted', `Page ${count(page)} of ${count(pages)}`), h('div.row', turn('Previous', page - 1), turn('Next', page + 1)));
}

export const filterBox = (label, view) =>
  h('input', {
    type: 'search', placeholder: label, 'aria-label': label, value: view.params.filter, spellcheck: 'false', maxlength: 250,
    oninput: (event) => view.set({ filter: event.target.value, page: null }),
  });
