// A stretch of a branch as rows, with each tool result folded into its call.

const LONG_PROMPT = 3000;

class Rows {
  constructor(path, from = 1) {
    this.session = path.at(-1).session;
    this.answers = new Map(); // call part -> its result part and that part's node
    this.hosts = new Map(); // result part -> the node of its call
    const stretch = path.slice(from);
    const waiting = new Map();
    for (const node of stretch) {
      for (const part of node.parts) {
        if (part.type === "call") waiting.set(part.call, { part, node });
        const call = part.type === "result" && waiting.get(part.call);
        if (!call) continue;
        waiting.delete(part.call);
        this.answers.set(call.part, { part, node });
        this.hosts.set(part, call.node);
      }
    }
    this.nodes = stretch.filter((node) => !this.isFoldedAway(node) || siblingsOf(node).length > 1);
  }

  isFoldedAway(node) {
    return node.parts.length > 0 && node.parts.every((part) => this.hosts.has(part));
  }

  // The row that shows a node, or -1.
  indexOf(node) {
    const index = this.nodes.indexOf(node);
    return index >= 0 ? index : this.nodes.indexOf(this.hosts.get(node.parts[0]));
  }

  build(index, withPager = true) {
    const node = this.nodes[index];
    const pager = withPager && pagerView(node);
    if (!isMessage(node)) return eventView(node, pager);
    const before = this.nodes[index - 1];
    const tags = marks(node, this.session);
    const goesOn = node.role === "assistant" && before?.role === "assistant";
    const isBare = goesOn && before.name === node.name && !pager && !tags.length;
    const parts = node.parts.filter((part) => !this.hosts.has(part));
    const view = (part) => partView(part, this.answers.get(part) ?? null, this.session);
    const excluded = this.session.excluded.has(node.index) ? "excluded" : "";
    return el(
      `article.entry.${speaker(node).toLowerCase()}.${isBare ? "bare" : ""}.${excluded}`,
      { "data-node": node.index },
      !isBare && el("header", el("b", speaker(node)), el("span.name", node.name), tags, pager),
      !this.isFoldedAway(node) && bodyView(node.role, parts, view),
    );
  }
}

// Instructions, and prompts that an app has filled with a file, would bury the conversation.
function bodyView(role, parts, view) {
  if (!parts.length) return el("p.none", "Empty message");
  const longest = role === "system" || role === "developer" ? 400 : LONG_PROMPT;
  const shown = (part) => {
    const text = part.type === "text" && role !== "assistant" ? partText(part) : "";
    if (text.length <= longest) return view(part);
    const size = el("span.size", `${short(text.length)} characters`);
    return fold("aside", [gist(text), size], () => view(part), () => text);
  };
  return el("div.body", parts.map(shown));
}

function marks(node, session) {
  return [
    node.label && badge(node.label, "label"),
    session.excluded.has(node.index) && badge("excluded", "warn"),
    ...(node.flags ?? []).map((flag) => badge(flag, "warn")),
  ].filter(Boolean);
}

function pagerView(node) {
  const siblings = siblingsOf(node);
  if (siblings.length < 2) return null;
  const arrow = (name, label, sibling) => iconButton(name, label, () => select(sibling), !sibling);
  const onclick = () => compareWith(siblings[node.rank - 1] ?? siblings[1]);
  return el(
    "span.pager",
    arrow("left", "Previous sibling", siblings[node.rank - 1]),
    el("span", `${number(node.rank + 1)} of ${number(siblings.length)}`),
    arrow("right", "Next sibling", siblings[node.rank + 1]),
    el("button.quiet", { onclick }, "Compare"),
  );
}

function tokenDrop(node) {
  return node.sent && `${short(node.parent.sent.tokens)} → ${short(node.sent.tokens)} tokens`;
}

// An entry that is not a message.
function eventView(node, pager) {
  const isWindow = node.kind === "compaction";
  const headline = [
    node.kind === "fork" && badge("fork", "fork"),
    el("b", isWindow ? `Compacted into window ${node.generation}` : node.name),
    (isWindow || node.kind === "prune") && el("span.size", tokenDrop(node)),
    marks(node, node.session),
  ];
  const text = () => node.parts.map(partText).join("\n");
  const inside = () => node.parts.map((part) => partView(part));
  const line = node.parts.length
    ? fold("aside", [headline, (isWindow || node.kind === "custom") && gist(text())], inside, text)
    : el("p.headline", headline);
  return el(`article.entry.event.${node.kind}`, { "data-node": node.index }, line, pager);
}
