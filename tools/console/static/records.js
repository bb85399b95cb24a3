// The record browser. The server reads a bounded stretch at a time, and hands back a cursor.

import { decode, preview, whole } from './bytes.js';
import { h } from './dom.js';
import { bytes, count, local, plural, timestamp } from './format.js';
import { empty, notice, topicHref } from './parts.js';
import { topicHead } from './topics.js';
import { query, Refusal } from './view.js';

const maxRows = 500;
const tailMillis = 1000;
const starts = { newest: 'Newest first', oldest: 'Oldest first', offset: 'From an offset', time: 'From a time' };

export function records(view) {
  const browser = new Browser(view);
  view.poll(async () => {
    const before = browser.topic;
    browser.topic = await view.get(`topic?topic=${view.name}`);
    const firstRecordsCame = before?.records === 0 && browser.topic.records > 0 && !view.params.live;
    if (!before || firstRecordsCame) browser.restart();
    else browser.draw();
  });
}

const idOf = (record) => `${record.partition}:${record.offset}`;

class Browser {
  constructor(view) {
    this.view = view;
  }

  // A reading is all that has come of one choice of start and search. Answers for an earlier one change nothing.
  restart(changes) {
    if (changes) this.view.set({ open: null, ...changes });
    const { partition, from = 'newest', offset, time, search, live } = this.view.params;
    this.from = Object.hasOwn(starts, from ?? '') && !live ? from : 'newest';
    const request = { partition, from: this.from, offset, time, search };
    this.reading = { request, search, rows: [], notes: [], covered: 0, remaining: 0, skipped: 0, details: new Map() };
    const { reading } = this;
    this.more().then(() => live && this.tail(reading));
  }

  async read(reading, extra) {
    try {
      const page = await this.view.get(`records?topic=${this.view.name}&${query({ ...reading.request, ...extra })}`);
      page.records = page.records.map((r) => ({ ...r, key: decode(r.key), value: decode(r.value) }));
      Object.assign(reading, { notes: page.notes ?? [], error: null });
      return page;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      reading.error = error.message;
    }
  }

  async more() {
    const { reading } = this;
    reading.busy = true;
    this.draw();
    const page = await this.read(reading, { cursor: reading.rest });
    reading.busy = false;
    if (page) {
      reading.rows = [...reading.rows, ...page.records].slice(-maxRows);
      Object.assign(reading, { rest: page.rest, ends: reading.ends ?? page.ends, covered: reading.covered + page.covered, remaining: page.remaining });
      const linked = reading === this.reading && page.records.find((r) => idOf(r) === this.view.params.open);
      if (linked) this.toggle(linked);
    }
    this.draw();
  }

  // tail shows the newest of what has come each second, and so never falls behind. An open record holds it still.
  async tail(reading) {
    reading.tailing = true;
    while (reading === this.reading && !this.view.left && this.view.params.live) {
      const page = !document.hidden && !reading.details.size && (await this.read(reading, { after: reading.ends }));
      if (page) {
        reading.rows = [...page.records, ...reading.rows].slice(0, maxRows);
        reading.skipped += reading.ends ? page.remaining : 0;
        reading.ends = page.ends;
      }
      this.draw();
      await new Promise((resolve) => setTimeout(resolve, tailMillis));
    }
  }

  async toggle(row) {
    const { details } = this.reading;
    if (!details.delete(idOf(row))) {
      const detail = { formats: {} };
      details.set(idOf(row), detail);
      try {
        const record = await this.view.get(`record?topic=${this.view.name}&partition=${row.partition}&offset=${row.offset}`);
        const headers = (record.headers ?? []).map(({ key, value }) => [decode(key), decode(value)]);
        Object.assign(detail, { Key: decode(record.key), Value: decode(record.value), headers });
      } catch (error) {
        detail.error = error.message;
      }
    }
    this.draw();
  }

  draw() {
    const { rows, notes, error } = this.reading;
    this.view.draw(this.topic.name, topicHead(this.topic, 'Records'), h('section.card.records',
      this.form(),
      h('div', [error, ...notes].filter(Boolean).map(notice)),
      rows.length ? this.list() : !error && this.nothing(),
      this.progress()));
  }

  form() {
    const { params } = this.view;
    const submit = (form) => {
      const { partition, from, offset, time, search } = Object.fromEntries(new FormData(form));
      this.restart({
        partition, search, from: from !== 'newest' ? from : null, live: from === 'newest' && params.live,
        offset: from === 'offset' && (offset?.replace(/[\s,]/g, '') || '0'),
        time: from === 'time' && Math.max(0, time ? +new Date(time) : Date.now() - 3600_000),
      });
    };
    const onchange = (event) => submit(event.target.form);
    const select = (name, label, options, chosen) =>
      h('select', { name, 'aria-label': label, onchange, 'data-key': name + (this.view.params.live ? '-live' : '') }, options.map(([value, text]) => h('option', { value, selected: value === chosen }, text)));
    const partitions = Array.from({ length: this.topic.partitions }, (_, i) => [String(i), `Partition ${i}`]);
    const time = Number(params.time);
    return h('form.toolbar', { onsubmit: (event) => (event.preventDefault(), submit(event.target)) },
      select('partition', 'Partition', [['', 'All partitions'], ...partitions], params.partition ?? ''),
      select('from', 'Start', Object.entries(starts), this.from),
      this.from === 'offset' && h('input', { name: 'offset', 'data-key': 'offset', 'aria-label': 'Offset', inputmode: 'numeric', size: 14, value: params.offset }),
      this.from === 'time' && h('input', { name: 'time', 'data-key': 'time', 'aria-label': 'Time', type: 'datetime-local', step: 1, value: time >= 0 && time < Date.UTC(9999) && local(time).slice(0, 19) }),
      h('input', { name: 'search', 'data-key': 'search', type: 'search', 'aria-label': 'Search', placeholder: 'Search keys, values and headers', value: params.search, maxlength: 250, spellcheck: 'false' }),
      h('button.primary', { 'data-key': 'find' }, 'Find'),
      h('button.live', { type: 'button', 'data-key': 'live', 'aria-pressed': String(!!params.live), onclick: () => this.switchTail() }, 'Live tail'));
  }

  // Stopping leaves the rows as they are. They have gaps, so there is no going on from them.
  switchTail() {
    if (!this.view.params.live) return this.restart({ live: 1, from: null, offset: null, time: null });
    this.view.set({ live: null });
    this.draw();
  }

  list() {
    const titles = ['Time', 'Partition', 'Offset', 'Key', 'Value', 'Size'];
    const { rows, search, details } = this.reading;
    return h('div.list',
      h('div.line.titles', { 'aria-hidden': 'true' }, titles.map((title) => h('span', title))),
      rows.map((row) => {
        const detail = details.get(idOf(row));
        const cells = [timestamp(row.timestamp), row.partition, row.offset, preview(row.key, search), preview(row.value, search), bytes(row.value?.size)];
        return h('div.record', { 'data-key': idOf(row) },
          h('button.line', { type: 'button', 'aria-expanded': String(!!detail), onclick: () => this.toggle(row) }, cells.map((cell) => h('span', cell))),
          detail && this.detail(row, detail));
      }));
  }

  detail(row, detail) {
    if (!detail.headers) return h('div.detail', h('p.muted', detail.error ?? 'Loading…'));
    const link = topicHref(this.topic.name, '/records?' + query({ partition: row.partition, from: 'offset', offset: row.offset, open: idOf(row) }));
    return h('div.detail',
      h('div', this.field('Value', detail)),
      h('div',
        this.field('Key', detail),
        h('h3', 'Headers', h('span.muted', detail.headers.length < row.headerCount ? `the first ${detail.headers.length} of ${count(row.headerCount)}` : row.headerCount || 'none')),
        row.headerCount > 0 && h('dl.pairs', detail.headers.map(([key, value]) => h('div', h('dt', preview(key)), h('dd', preview(value))))),
        h('a', { href: link }, 'Link to this record')));
  }

  field(name, detail) {
    const field = detail[name];
    const format = detail.formats[name] ?? field?.best;
    const choice = (option) => h('button', {
      type: 'button', 'aria-pressed': String(option === format), onclick: () => ((detail.formats[name] = option), this.draw()),
    }, option);
    return [
      h('h3', name, field && h('span.muted', bytes(field.size)), field?.size > 0 && h('span.choices', field.formats.map(choice))),
      whole(field, format),
    ];
  }

  nothing() {
    const { busy, search, remaining } = this.reading;
    if (busy) return h('div.empty', h('p', search ? 'Searching…' : 'Reading…'));
    if (this.view.params.live) return empty('Waiting for records', 'New ones appear here once they are committed.');
    if (remaining) return empty('Nothing so far', 'Each step reads a limited stretch, to spare the brokers.');
    if (search) return empty('No record matches', 'The search looks for this exact text, in either case.');
    if (this.topic.records !== 0) return empty('No records here', 'No committed record lies at or after this point.');
    return empty('No records yet', 'To write one:', h('code.command', `echo hello | millrace produce ${this.topic.name}`));
  }

  progress() {
    const { rows, notes, search, covered, remaining, skipped, busy, details, tailing, rest } = this.reading;
    if (tailing) {
      const state = !this.view.params.live ? 'Stopped.' : details.size ? 'Paused while a record is open.' : 'Following the end.';
      return h('footer', h('span.muted', state, skipped > 0 && ` ${plural(skipped, 'offset')} came too fast to ${search ? 'search' : 'show'}.`));
    }
    if (!rest || covered + remaining === 0) return null;
    const verb = search ? 'Searched' : 'Read';
    const reach = remaining ? `${verb} ${count(covered)} of ${plural(covered + remaining, 'offset')}.` : `${verb}${notes.length ? '' : ' all'} ${plural(covered, 'offset')}.`;
    return h('footer',
      h('span.muted', { role: 'status' }, `${rows.length === maxRows ? 'Showing the last' : 'Showing'} ${plural(rows.length, 'record')}. ${reach}`),
      remaining > 0 && h('button', { type: 'button', 'aria-busy': String(busy), onclick: () => busy || this.more() }, search ? 'Keep searching' : 'Show more'));
  }
}
