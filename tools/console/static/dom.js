// Builds and updates the page. No string is ever parsed as markup.

const svgTags = new Set(['svg', 'g', 'path', 'rect', 'line', 'circle', 'text']);

// Characters that would be unseen, or would reorder the text around them.
const unseen = /([\0-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff])/;

// Past this many, they are spelt out without an element each.
const maxMarks = 1000;

const spell = (c) => 'U+' + c.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0');

// plain is text for places that cannot hold elements, such as a title.
export const plain = (text) => text.split(unseen).map((part, i) => (i % 2 ? `<${spell(part)}>` : part)).join('');

// h('a.quiet', {href}, ...children) makes an element. Functions and objects among the
// attributes become properties. Children that are null, false or '' are left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const el = svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  el.props = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name === 'class') classes.push(value);
    else if (value instanceof Object) el[name] = el.props[name] = value;
    else el.setAttribute(name, value === true ? '' : plain(String(value)));
  }
  if (classes.length) el.setAttribute('class', classes.join(' '));
  for (const child of children.flat(Infinity)) append(el, child);
  return el;
}

function append(el, child) {
  if (child == null || child === false) return;
  if (child instanceof Node) return el.append(child);
  const parts = String(child).split(unseen);
  if (parts.length > maxMarks) return el.append(plain(child));
  parts.forEach((part, i) => part && el.append(i % 2 ? h('span.unseen', spell(part)) : part));
}

// patch gives parent these children by changing only what differs, which keeps the
// focus, the selection and what was typed.
export function patch(parent, ...children) {
  patchChildren(parent, h('div', children));
}

function patchChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  const keys = new Set(wanted.map(keyOf));
  let have = old.firstChild;
  for (const node of wanted) {
    while (have && keyOf(have) && !keys.has(keyOf(have))) have = remove(have);
    if (have?.nodeName === node.nodeName && keyOf(have) === keyOf(node)) {
      patchNode(have, node);
      have = have.nextSibling;
    } else {
      old.insertBefore(node, have);
      if (have && !keyOf(have) && !keyOf(node)) have = remove(have);
    }
  }
  while (have) have = remove(have);
}

const keyOf = (node) => node.dataset?.key;

function remove(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function patchNode(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name in old.props) if (!(name in fresh.props)) old[name] = null;
  Object.assign(old, (old.props = fresh.props));
  if (!old.localName.includes('-')) patchChildren(old, fresh); // A custom element draws itself.
}
