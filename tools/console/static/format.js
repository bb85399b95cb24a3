// Numbers and times as people read them. Null is unknown.

const dash = '–';
const known = (format) => (n) => (n == null ? dash : format(n));
const short = (n) => String(n >= 100 ? Math.round(n) : +n.toPrecision(3));

function scaled(n, step, units) {
  let i = 0;
  for (; n >= 999.5 && i < units.length - 1; i++) n /= step;
  return short(n) + units[i];
}

export const count = known((n) => Math.round(n).toLocaleString('en-US'));
export const compact = known((n) => scaled(n < 10 ? +n.toFixed(1) : Math.round(n), 1000, ['', 'k', 'M', 'G', 'T']));
export const bytes = known((n) => scaled(Math.round(n), 1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB', ' PiB']));
export const byteRate = known((n) => scaled(Math.round(n), 1000, [' B/s', ' kB/s', ' MB/s', ' GB/s']));
export const millis = known((n) => (n && n < 1 ? short(Math.round(n * 1000)) + ' µs' : scaled(n, 1000, [' ms', ' s'])));
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (text.endsWith('.') ? '' : '.');

// An offset stays the string that it came as.
export const offset = known(String);

export const age = known((seconds) => {
  if (seconds < 1) return '< 1 s';
  const [size, unit] = [[86400, 'd'], [3600, 'h'], [60, 'min']].find(([size]) => seconds >= 2 * size) ?? [1, 's'];
  return `${Math.floor(seconds / size)} ${unit}`;
});

// local writes a time in the browser's zone, as 2026-01-31T09:00:00.000.
export const local = (ms) => new Date(ms - new Date(ms).getTimezoneOffset() * 60000).toISOString().slice(0, 23);
export const clock = (ms) => local(ms).slice(11, 19);

// timestamp takes a record's, which may be any 64-bit number.
export function timestamp(text) {
  const ms = Number(text);
  if (ms < 0) return 'no time';
  return ms < Date.UTC(9999) ? local(ms).replace('T', ' ') : text;
}
