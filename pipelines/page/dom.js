// Names reach the document only through these, as text, and never as markup.

export const find = (selector) => document.querySelector(selector);

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const fromTemplate = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function showState(node, text, good) {
  if (node.textContent !== text) node.textContent = text;
  node.classList.toggle("good", good);
}

export const showProblem = (node, text) => Object.assign(node, { textContent: text ?? "", hidden: !text });

// Nodes that are already in place are not touched, so that they keep the focus and do not jump under a finger.
export function arrange(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  nodes.forEach((node, i) => parent.children[i] === node || parent.insertBefore(node, parent.children[i] ?? null));
}

// Builds a node's children again only when what they show has changed, and keeps the focus in its place.
export function render(parent, data, build) {
  const shown = JSON.stringify(data);
  if (parent.shown === shown) return;
  const controls = () => [...parent.querySelectorAll("button")];
  const focused = controls().indexOf(document.activeElement);
  parent.shown = shown;
  parent.replaceChildren(...build(data));
  controls()[focused]?.focus({ preventScroll: true });
}
