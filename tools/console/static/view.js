// A View is one visit to one page: its address, its requests and its polling.

import { h, patch, plain } from './dom.js';
import { sentence } from './format.js';
import { empty } from './parts.js';

const pollMillis = 2000;
const answerMillis = 20000;

export class Refusal extends Error {
  constructor(status, message) {
    super(sentence(message));
    this.status = status;
  }
}

// api throws a Refusal, whose status is 0 if the node did not answer.
export async function api(path, options = {}) {
  const signal = AbortSignal.any([AbortSignal.timeout(answerMillis), options.signal].filter(Boolean));
  let response, body;
  try {
    response = await fetch('api/' + path, { ...options, signal });
    body = await response.json();
  } catch {
    throw new Refusal(0, 'the node that serves this console does not answer');
  }
  if (!response.ok) throw new Refusal(response.status, body.error);
  return body;
}

// query leaves out what is null, false or ''.
export const query = (params) =>
  String(new URLSearchParams(Object.entries(params).filter(([, value]) => value != null && value !== false && value !== '')));

export class View {
  #leaving = new AbortController();
  #wake = () => {};
  #stale = false;
  #drawn = false;

  // name is still as it stands in the URL. onLoggedOut is called when the login has ended.
  constructor(name, params, onLoggedOut) {
    Object.assign(this, { name, params, onLoggedOut });
    document.addEventListener('visibilitychange', () => this.#wake(), { signal: this.#leaving.signal });
  }

  get left() {
    return this.#leaving.signal.aborted;
  }

  leave() {
    this.#leaving.abort();
    this.#wake();
    showTrouble(null);
  }

  async get(path) {
    try {
      return await api(path, { signal: this.#leaving.signal });
    } catch (error) {
      if (error.status === 401) this.onLoggedOut();
      throw error;
    }
  }

  draw(title, ...children) {
    if (this.left) return;
    document.title = `${plain(title)} · Millrace`;
    patch(document.querySelector('main'), children);
    this.#drawn = true;
  }

  // set changes the address's parameters, without a new visit, and polls at once.
  set(changes) {
    Object.assign(this.params, changes);
    const search = query(this.params);
    history.replaceState(null, '', location.hash.split('?')[0] + (search && '?' + search));
    this.#stale = true;
    this.#wake();
  }

  // poll runs step again and again until the page is left, but not while it is hidden.
  async poll(step) {
    while (!this.left) {
      this.#stale = false;
      try {
        if (!document.hidden || !this.#drawn) await step();
        if (!this.left) showTrouble(null);
      } catch (error) {
        this.#fail(error);
      }
      if (!this.#stale) await new Promise((resolve) => setTimeout((this.#wake = resolve), pollMillis));
    }
  }

  // A page keeps its last figures through trouble that may pass.
  #fail(error) {
    if (!(error instanceof Refusal)) throw error;
    if (this.left) return;
    const lasting = error.status >= 400 && error.status < 500;
    if (this.#drawn && !lasting) return showTrouble(`${error.message} These figures are old. Trying again…`);
    const title = { 403: 'Not allowed', 404: 'Not found' }[error.status] ?? 'This page cannot be shown';
    this.draw(title, h('section.card', empty(title, error.message, h('a', { href: '#/' }, 'Go to the overview'))));
    this.#drawn = false;
  }
}

export function showTrouble(text) {
  const banner = document.getElementById('trouble');
  banner.hidden = !text;
  patch(banner, text);
}
