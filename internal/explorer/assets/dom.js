// Builds elements. Every string becomes a text node, with its unseen characters spelled out.

// Controls, direction marks, zero-width characters and odd spaces, but not the selector that follows an emoji.
const unseen = /((?![ \ufe0f])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

const codePoint = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, '0')}`;

function reveal(text, keepLayout) {
  return text.split(unseen).map((part, i) => {
    if (i % 2 === 0 || (keepLayout && '\n\t'.includes(part))) return part;
    return el('span', { class: 'unseen' }, codePoint(part));
  });
}

/** Spells out unseen characters where no element can go, as in a title or an option. */
export const plain = (text) => text.split(unseen).map((part, i) => (i % 2 ? `‹${codePoint(part)}›` : part)).join('');

/** Replaces a node's children. Lists are flattened, and null, undefined, false and '' are left out. */
export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) node.append(child);
    else if (child || child === 0) for (const part of reveal(String(child), node.localName === 'pre')) node.append(part);
  }
  return node;
}

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') node.addEventListener(name.slice('on'.length), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? '' : value);
  }
  return fill(node, children);
}

export const el = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
