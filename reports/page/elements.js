// Building blocks of the page. Strings only ever become text nodes, so users' markup stays text.

// Children may be nodes, strings or arrays of them. Falsy ones are dropped.
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

function code(text) {
  return element('code', {}, text);
}

function muted(...children) {
  return element('span', {class: 'muted'}, children);
}

// Pairs of a term and its value. A pair with an empty value is left out.
function facts(pairs) {
  const fact = ([term, value]) =>
      value && element('div', {}, element('dt', {}, term), element('dd', {}, value));
  return element('dl', {class: 'facts'}, pairs.map(fact));
}

// results.json spells non-finite numbers as strings.
function real(value) {
  return {'nan': NaN, 'inf': Infinity, '-inf': -Infinity}[value] ?? value;
}

function exactly(number) {
  return Object.is(number, -0) ? '-0' : String(number).replace('Infinity', 'inf');
}

function briefly(number) {
  if (!Number.isFinite(number) || number === 0) return exactly(number);
  const size = Math.abs(number);
  if (size >= 1e6 || size < 1e-3) return number.toExponential(1).replace('+', '');
  return String(Number.isInteger(number) ? number : Number(number.toPrecision(4)));
}

function grouped(count) {
  return count.toLocaleString('en-US');
}

function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;
}
