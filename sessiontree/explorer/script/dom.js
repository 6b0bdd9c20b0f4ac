// Building elements and wording numbers. Strings always become text nodes.

const byId = (id) => document.getElementById(id);

// el("a.big", { href, onclick }, ...children). Children may be nested lists, and falsy ones are skipped.
function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, rest);
}

function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

function fill(element, classes, rest) {
  element.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  for (const child of rest.flat(Infinity)) if (child) element.append(child);
  return element;
}

const ICONS = {
  left: "m10 3.5-4.5 4.5 4.5 4.5",
  right: "m6 3.5 4.5 4.5-4.5 4.5",
  link: "m6.5 9.5 3-3M7 4.5l1-1a3.2 3.2 0 0 1 4.5 4.5l-1 1M9 11.5l-1 1a3.2 3.2 0 0 1-4.5-4.5l1-1",
  copy: "M5.5 5.5h8v8h-8zM3 10.5h-.5v-8h8v.5",
  swap: "M2.5 5.5h11L11 3M13.5 10.5h-11L5 13",
  file: "M3.5 2h6l3 3v9h-9zM9.5 2v3h3",
};

const icon = (name) => svg("svg", { viewBox: "0 0 16 16" }, svg("path", { d: ICONS[name] }));
const badge = (text, tone = "") => el(`span.badge.${tone}`, text);

function iconButton(name, label, onclick, disabled = false) {
  return el("button.icon", { "aria-label": label, title: label, onclick, disabled }, icon(name));
}

const number = new Intl.NumberFormat("en").format;
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
const capital = (word) => word[0].toUpperCase() + word.slice(1);
const oneLine = (text, length = 160) =>
  text.trimStart().slice(0, length).replace(/\s+/g, " ").trimEnd();

function toast(text) {
  byId("toast").replaceChildren(el("p", text));
}

async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
    toast(`${what} copied`);
  } catch {
    prompt(`${what}:`, text); // A page served over plain HTTP has no clipboard.
  }
}
