// Shows a key, a value or a header. Each comes as {size, start} with start in base64, or as null.

import { h } from './dom.js';
import { bytes } from './format.js';

const hexLimit = 16 << 10;
const maxColouredTokens = 20_000;
const maxIndent = 24;

// Text that holds these is more likely binary.
const binary = /[\0-\x08\x0e-\x1a]/;
const jsonToken = /"(?:[^"\\]+|\\.)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s{}[\],:"]+/g;

export function decode(blob) {
  if (!blob) return null;
  const data = Uint8Array.from(atob(blob.start), (c) => c.charCodeAt(0));
  const cut = data.length < blob.size;
  const read = (fatal) => new TextDecoder('utf-8', { fatal, ignoreBOM: true }).decode(data, { stream: cut });
  const text = read(false);
  const isText = succeeds(() => read(true)) && !binary.test(text);
  const isJSON = isText && !cut && succeeds(() => JSON.parse(text));
  return { data, size: blob.size, cut, text, formats: [isJSON && 'JSON', 'Text', 'Hex'].filter(Boolean), best: isJSON ? 'JSON' : isText ? 'Text' : 'Hex' };
}

function succeeds(work) {
  try {
    work();
    return true;
  } catch {
    return false;
  }
}

const absent = (field) => (!field ? h('span.absent', 'null') : field.size === 0 && h('span.absent', 'empty'));

const hex = (data) => Array.from(data, (b) => b.toString(16).padStart(2, '0')).join(' ');

// preview is one line, with what was searched for marked.
export function preview(field, search) {
  if (absent(field)) return absent(field);
  const more = field.cut && '…';
  return field.best === 'Hex' ? [h('span.tag', 'hex'), h('span.muted', hex(field.data), more)] : [marked(field.text, search), more];
}

function marked(text, search) {
  const fold = (s) => s.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
  const at = search ? fold(text).indexOf(fold(search)) : -1;
  if (at < 0) return text;
  const lead = at > 60 ? '…' + text.slice(at - 30, at) : text.slice(0, at);
  return [lead, h('mark', text.slice(at, at + search.length)), text.slice(at + search.length)];
}

export function whole(field, format) {
  if (absent(field)) return h('pre', absent(field));
  const shown = format === 'Hex' ? field.data.subarray(0, hexLimit) : field.data;
  return [
    h('pre', { class: format.toLowerCase(), tabindex: 0 }, format === 'Hex' ? dump(shown) : format === 'JSON' ? pretty(field.text) : field.text),
    shown.length < field.size && h('p.muted', `Cut short: these are the first ${bytes(shown.length)} of ${bytes(field.size)}. “millrace consume” gives all of it.`),
  ];
}

function dump(data) {
  const lines = [];
  for (let at = 0; at < data.length; at += 16) {
    const row = data.subarray(at, at + 16);
    const letters = Array.from(row, (b) => (b >= 32 && b < 127 ? String.fromCharCode(b) : '·')).join('');
    lines.push(h('span.muted', at.toString(16).padStart(6, '0')), `  ${hex(row).padEnd(47)}  ${letters}\n`);
  }
  return lines;
}

// pretty indents valid JSON token by token. Parsing it would round large numbers, and drop repeated keys.
function pretty(text) {
  const tokens = text.match(jsonToken);
  let depth = 0;
  const newline = (step) => '\n' + '  '.repeat(Math.min((depth += step), maxIndent));
  const parts = tokens.map((token, i) => {
    if (token === '{' || token === '[') return token + newline(1);
    if (token === '}' || token === ']') return newline(-1) + token;
    if (token === ',') return token + newline(0);
    if (token === ':') return ': ';
    if (tokens.length > maxColouredTokens) return token;
    return h('span', { class: tokens[i + 1] === ':' ? 'field' : token[0] === '"' ? 'string' : 'literal' }, token);
  });
  return tokens.length > maxColouredTokens ? parts.join('') : parts;
}
