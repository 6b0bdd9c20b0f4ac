// The parts of a message. What is folded is not built until it is opened.

const SHOWN_CHARACTERS = 20_000;

// The only way by which a string becomes markup here. It is given the output of markup.py alone.
const proseRules = { createHTML: (html) => html };
const prosePolicy = window.trustedTypes?.createPolicy("prose", proseRules) ?? proseRules;

function prose(part) {
  if (part.html == null) return plain(part.text);
  const element = el("div.prose", { dir: "auto" });
  element.innerHTML = prosePolicy.createHTML(part.html);
  for (const link of element.querySelectorAll("a")) {
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.href });
  }
  return element;
}

// Long text comes a stretch at a time, which starts near the match if there is one.
function plain(text) {
  const match = text.length > SHOWN_CHARACTERS ? firstMatch(text) : 0;
  let start = match > SHOWN_CHARACTERS / 2 ? match - 1000 : 0;
  let end = start + SHOWN_CHARACTERS;
  const box = el("div.plain");
  const more = (hidden, widen) =>
    hidden > 0 &&
    el("button.quiet", { onclick: () => (widen(), draw()) }, `${count(hidden, "more character")}…`);
  function draw() {
    const step = 4 * (end - start);
    const scrolled = box.querySelector("pre")?.scrollTop ?? 0;
    const shown = el("pre", text.slice(start, end));
    const before = more(start, () => (start = Math.max(0, start - step)));
    const after = more(text.length - end, () => (end += step));
    box.replaceChildren(...[before, shown, after].filter(Boolean));
    if (scrolled) shown.scrollTop = scrolled;
  }
  draw();
  return box;
}

// `text` gives what is inside, so that find can tell whether to open it.
function fold(kind, summary, build, text = () => "") {
  const details = el(`details.fold.${kind}`, el("summary", icon("right"), summary));
  details.text = text;
  details.unfold = () => {
    if (details.children.length === 1) details.append(el("div.inside", build()));
    details.open = true;
  };
  details.ontoggle = () => {
    if (details.open) details.unfold();
    markMatches();
  };
  return details;
}

const gist = (text) => el("span.gist", oneLine(text));
const outcomeBadge = (result) => result.outcome !== "success" && badge(result.outcome, "bad");

function output(result) {
  return result.parts.length ? result.parts.map((part) => partView(part)) : el("p.none", "No output");
}

// `answer` is the call's result and its node, null if it has none, or undefined if it is shown apart.
function callView(call, answer, session) {
  const summary = [
    el("code", call.name),
    gist(callPreview(call)),
    answer === null && badge("no result", "warn"),
    answer?.part.parts.some((part) => part.type === "image") && badge("image"),
    answer && [outcomeBadge(answer.part), marks(answer.node, session)],
  ];
  const build = () => [
    el("dl.fields", call.fields.map(([name, value]) => [el("dt", name), el("dd", plain(value))])),
    answer && el("div.answer", { "data-node": answer.node.index }, output(answer.part)),
  ];
  const text = () => [call, answer?.part].filter(Boolean).map(partText).join("\n");
  const details = fold("call", summary, build, text);
  if (answer) details.dataset.holds = answer.node.index;
  return details;
}

function imageView(part) {
  const name = part.name ?? "Image";
  const image = el("img", { src: page.images[part.image], alt: name });
  const frame = el("button.picture", { title: name }, image);
  frame.onclick = () => frame.classList.toggle("large");
  image.onload = () => frame.classList.toggle("large", image.naturalHeight < image.height);
  image.onerror = () => frame.replaceWith(partView({ type: "file", name, text: "cannot be shown" }));
  return frame;
}

function partView(part, answer, session) {
  const text = () => partText(part);
  switch (part.type) {
    case "text":
      return prose(part);
    case "plain":
      return plain(part.text);
    case "image":
      return imageView(part);
    case "file":
      return el("p.file", icon("file"), el("b", part.name), el("span", oneLine(part.text ?? "", 400)));
    case "call":
      return callView(part, answer, session);
    case "result":
      return fold("call", [el("b", "Result"), gist(text()), outcomeBadge(part)], () => output(part), text);
    case "reasoning":
      if (!text().trim()) return el("p.none", "Reasoning, not disclosed");
      return fold("aside", [el("b", "Reasoning"), gist(text())], () => prose(part), text);
    default:
      return fold("aside", [el("b", part.name), gist(part.text)], () => plain(part.text), text);
  }
}
