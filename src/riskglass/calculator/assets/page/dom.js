// Elements are built node by node, so that a user's text can only ever be text.
const Dom = (() => {
  function filled(node, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
      if (name === "style") Object.assign(node.style, value);
      else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
      else if (value !== false) node.setAttribute(name, value === true ? "" : value);
    }
    node.append(...children.flat().filter(Boolean));
    return node;
  }

  const el = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
  const svg = (tag, attributes = {}, ...children) =>
    filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
  const byId = (id) => document.getElementById(id);

  /** A radio button or a check box that looks like a button. */
  const chip = (attributes, text) =>
    el("label", { class: "chip" }, el("input", { type: "radio", autocomplete: "off", ...attributes }), el("span", {}, text));

  const card = (id, title, ...children) =>
    el("section", { class: "card", id, "aria-labelledby": `${id}-title` }, el("h2", { id: `${id}-title`, tabindex: -1 }, title), ...children);

  return { el, svg, byId, chip, card };
})();
