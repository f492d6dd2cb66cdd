// Builds elements, in which every string stays text, and updates the page in place.

const SVG_TAGS = new Set(["svg", "path", "line", "rect", "circle", "polyline", "text", "title"]);
const LIVE_PROPERTIES = ["onclick", "onchange", "oninput", "onsubmit", "checked", "selected"];

// `spec` is a tag with its classes, such as "p.soft". The attributes may be left out.
export function h(spec, ...rest) {
  const [tag, ...classes] = spec.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (LIVE_PROPERTIES.includes(name)) element[name] = value;
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...rest.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

// Keeps the elements that stay, and with them the focus and the selection.
export function update(parent, wanted) {
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (!isSameThing(old, node)) old.replaceWith(node);
    else if (node.nodeType === Node.ELEMENT_NODE) adopt(old, node);
    else if (old.data !== node.data) old.data = node.data;
  });
}

// A button that has the focus must not turn into another one under the user's finger.
function isSameThing(old, node) {
  return old.nodeName === node.nodeName && old.dataset?.key === node.dataset?.key;
}

// Whether a <details> is open.
const isTheReaders = (attribute) => attribute === "open";

function adopt(old, node) {
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name) && !isTheReaders(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value && !isTheReaders(name)) old.setAttribute(name, value);
  }
  for (const name of LIVE_PROPERTIES) {
    if (name in node && old[name] !== node[name]) old[name] = node[name];
  }
  update(old, [...node.childNodes]);
}
