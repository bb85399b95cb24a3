// A chart over time, in SVG. The pointer and the arrow keys read single points.

import { h, patch } from './dom.js';
import { clock } from './format.js';

const margin = { top: 10, right: 6, bottom: 22, left: 62 };
const shortestSpan = 60_000;
const longestSpan = 300_000;

// Each point has a time, and each series is {name, value(point)}, where a null value is a gap.
export function chart(title, spec) {
  const last = spec.points.at(-1);
  const legend = spec.series.map((s, i) => key(s, i, spec.format(last && s.value(last))));
  return h('section.card.chart',
    h('header', h('h2', title), h('div.legend', legend)),
    h('time-chart', { spec, tabindex: 0, role: 'img', 'aria-label': `${title} over the last minutes` }));
}

// remember adds a point to a history that the page keeps itself.
export function remember(points, values) {
  const time = Date.now();
  points.push({ time, ...values });
  while (points[0].time < time - longestSpan) points.shift();
  return points;
}

const key = (series, i, value) => h('span.key', { class: `series${i}` }, h('i'), series.name, h('b', value));

// ticks are round numbers from zero to at least top.
function ticks(top, least) {
  const rough = Math.max(top, least) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((n) => n * power >= rough);
  return Array.from({ length: Math.ceil(Math.max(top, least) / step) + 1 }, (_, i) => i * step);
}

// runs cuts a list at its nulls.
const runs = (list) => list.reduce((all, item) => (item ? all.at(-1).push(item) : all.push([]), all), [[]]).filter((run) => run.length);

customElements.define('time-chart', class extends HTMLElement {
  #spec;
  #pointedAt = null; // A time.
  #resizes = new ResizeObserver(() => this.#draw());

  set spec(spec) {
    this.#spec = spec;
    this.#draw();
  }

  connectedCallback() {
    this.#resizes.observe(this);
    this.onpointermove = (event) => this.#point(this.#scales().time(event.clientX - this.getBoundingClientRect().left));
    this.onpointerleave = this.onblur = () => this.#point(null);
    this.onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      const { points } = this.#spec;
      const next = this.#pointedAt == null ? points.at(-1) : points[this.#nearest() + step];
      if (step && next) this.#point(next.time);
    };
  }

  disconnectedCallback() {
    this.#resizes.disconnect();
  }

  #point(time) {
    this.#pointedAt = time;
    this.#draw();
  }

  #nearest() {
    const distances = this.#spec.points.map((p) => Math.abs(p.time - this.#pointedAt));
    return distances.indexOf(Math.min(...distances));
  }

  // Each layer has, for each point, null or the band that its series covers there.
  #layers() {
    const { points, series, stacked } = this.#spec;
    const floors = points.map(() => 0);
    return series.map((s) => points.map((p, i) => {
      const value = s.value(p);
      if (value == null) return null;
      const low = floors[i];
      if (stacked) floors[i] += value;
      return { time: p.time, low, high: low + value };
    }));
  }

  #scales(layers = []) {
    const { points, least = 4 } = this.#spec;
    const end = points.at(-1)?.time ?? Date.now();
    const start = Math.min(points[0]?.time ?? end, end - shortestSpan);
    const levels = ticks(Math.max(0, ...layers.flat().map((band) => band?.high ?? 0)), least);
    const [width, height] = [this.clientWidth - margin.left - margin.right, this.clientHeight - margin.top - margin.bottom];
    return {
      start, end, levels,
      x: (time) => +(margin.left + (width * (time - start)) / (end - start)).toFixed(1),
      y: (value) => +(margin.top + height * (1 - value / levels.at(-1))).toFixed(1),
      time: (x) => start + ((x - margin.left) / width) * (end - start),
    };
  }

  #draw() {
    if (!this.clientWidth) return;
    const layers = this.#layers();
    const scales = this.#scales(layers);
    const blank = !layers.flat().some(Boolean);
    const at = this.#pointedAt == null || blank ? -1 : this.#nearest();
    patch(this,
      h('svg', { class: this.#spec.stacked && 'stacked' },
        this.#axes(scales),
        layers.map((layer, i) => h('g', { class: `series${i}` }, runs(layer).map((run) => shape(run, scales)))),
        at >= 0 && crosshair(this.#spec.points[at].time, layers.map((layer) => layer[at]), scales)),
      blank && h('p.blank', this.#spec.blank ?? 'Collecting…'),
      at >= 0 && this.#tip(this.#spec.points[at], scales));
  }

  #axes({ start, end, levels, x, y }) {
    const step = [15e3, 30e3, 60e3, 120e3].find((step) => x(start + step) - x(start) > 75) ?? 180e3;
    const times = [];
    for (let time = Math.ceil(start / step) * step; x(time) < x(end) - 20; time += step) times.push(time);
    return h('g.axes',
      levels.map((level) => [
        h('line', { x1: x(start), x2: x(end), y1: y(level), y2: y(level) }),
        h('text', { x: x(start) - 8, y: y(level) + 4, 'text-anchor': 'end' }, level ? this.#spec.format(level) : '0'),
      ]),
      times.map((time) => h('text', { x: x(time), y: y(0) + 18, 'text-anchor': 'middle' }, clock(time))));
  }

  #tip(point, { x }) {
    const { series, format } = this.#spec;
    return h('div.tip', { class: x(point.time) > this.clientWidth / 2 ? 'left' : 'right' },
      h('span.muted', clock(point.time)), series.map((s, i) => key(s, i, format(s.value(point)))));
  }
});

function shape(run, { x, y }) {
  if (run.length === 1) return h('circle', { cx: x(run[0].time), cy: y(run[0].high), r: 3 });
  const edge = (side) => run.map((band) => `${x(band.time)},${y(band[side])}`);
  return [
    h('path.area', { d: `M${edge('high').join('L')}L${edge('low').reverse().join('L')}Z` }),
    h('path.line', { d: `M${edge('high').join('L')}` }),
  ];
}

function crosshair(time, bands, { x, y, levels }) {
  return h('g',
    h('line.crosshair', { x1: x(time), x2: x(time), y1: y(0), y2: y(levels.at(-1)) }),
    bands.map((band, i) => band && h('circle', { class: `series${i}`, cx: x(time), cy: y(band.high), r: 3.5 })));
}
