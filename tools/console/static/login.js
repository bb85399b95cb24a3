import { h } from './dom.js';
import { api } from './view.js';

export function login(view, enter) {
  const field = (label, attributes) => h('label', label, h('input', { required: true, ...attributes }));

  const draw = (error, busy) => view.draw('Log in', h('form.card.login', { onsubmit },
    h('img', { src: 'logo.svg', alt: '', width: 44, height: 44 }),
    h('h1', 'Log in to Millrace'),
    h('p.muted', 'Use the name and password that your Kafka clients use. You will see what they may see.'),
    field('User', { name: 'user', autocomplete: 'username', autocapitalize: 'off', spellcheck: 'false' }),
    field('Password', { name: 'password', type: 'password', autocomplete: 'current-password' }),
    h('p.error', { role: 'alert' }, error),
    h('button.primary', { disabled: busy }, 'Log in')));

  function onsubmit(event) {
    event.preventDefault();
    const body = JSON.stringify(Object.fromEntries(new FormData(event.target)));
    draw(null, true);
    api('login', { method: 'POST', headers: { 'Content-Type': 'application/json' }, body }).then(enter, (error) => draw(error.message));
  }

  draw();
  document.querySelector('[name=user]').focus();
}
