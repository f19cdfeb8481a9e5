const byId = (id) => document.getElementById(id);
const formatted = (score) => (score === undefined ? "–" : score.toFixed(score < 0.095 ? 3 : 2));

// Strings among the children become text nodes, so no file's name is ever read as markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}
const element = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const toggleButton = (label, count, pressed, onclick) =>
  element("button", { "aria-pressed": pressed, onclick }, label, count !== null && element("small", {}, count.toLocaleString("en")));
