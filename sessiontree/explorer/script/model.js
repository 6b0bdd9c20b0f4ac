// What the model sees after the selected entry.

const REPAIRS = {
  unanswered_call: "A call has no result, so “outcome unknown” is sent as its result.",
  orphan_result: "A result has no call, and is left out.",
  duplicate_result: "A second result for one call is left out.",
  moved_result: "A late result is moved next to its call.",
  changed_call_id: "A call’s id is reused or illegal, so another is sent.",
  blank_content: "Blank content is left out.",
  orphaned_reasoning: "Reasoning that led to nothing is left out.",
};
const ORIGINS = { summary: "Summary", facts: "Facts" };

function modelView() {
  const chart = chartView(state.path);
  const [figures, caption, list] = [el("div.figures"), el("p.caption"), el("div.sent")];
  let filter = "sent";

  function draw(node) {
    const context = contextAt(node);
    const groups = groupsOf(context, state.path[node.depth].session);
    if (!groups[filter]?.length) filter = "sent";
    const choice = ([name, rows]) =>
      (rows.length > 0 || ["sent", "compacted", "pruned", "repaired"].includes(name)) &&
      el(
        `button.figure.${name}`,
        {
          "aria-pressed": String(name === filter),
          disabled: !rows.length,
          onclick: () => ((filter = name), draw(node)),
        },
        el("b", number(rows.length)),
        el("span", name),
      );
    figures.replaceChildren(totalView(context), el("div.choices", Object.entries(groups).map(choice)));
    caption.replaceChildren(captionView(node, context));
    const rows = groups[filter];
    const scroller = new Scroller(rows.length, (index) => sentView(rows[index]));
    list.replaceChildren(scroller.element);
    scroller.fill();
    chart.point(node);
  }

  return {
    element: el("div.model", el("header", figures, chart.element, caption), list),
    stops: state.path.slice(1),
    reveal: draw,
  };
}

function totalView({ tokens, limit, window }) {
  const share = limit ? ` · ${Math.round((100 * tokens) / limit)}% of ${short(limit)}` : "";
  const place = window ? ` · window ${window.generation}` : "";
  return el("p.total", el("b", number(tokens)), el("span", `tokens${share}${place}`));
}

function captionView(node, context) {
  const place = `After entry ${number(node.depth)} of ${number(state.path.length - 1)}`;
  const onclick = () => select(state.path.at(-1));
  return el(
    "span",
    el("b", node === root ? "At the start" : place),
    node !== root && el("span.gist", preview(node)),
    context.lacksCap && badge("before the cap on the whole request", "warn"),
    node !== state.path.at(-1) && el("button.quiet", { onclick }, "Go to the end"),
  );
}

// Sorts the path's messages by what became of them. A row is an item, or a node that has none.
function groupsOf(context, session) {
  const repairs = new Map();
  for (const [kind, index] of context.repairs) repairs.set(index, [...(repairs.get(index) ?? []), kind]);
  const sent = context.items.map((item) => {
    const node = nodes[item.node];
    const kept = !item.origin && node.depth < context.window?.depth;
    return { node, item, kept, repairs: repairs.get(item.node) };
  });
  const [isSent, isInWindow] = [context.items, context.uncapped].map(
    (items) => new Set(items.map((item) => item.node)),
  );
  const absent = { compacted: [], excluded: [], capped: [] };
  for (const node of context.path) {
    if (!isMessage(node) || isSent.has(node.index)) continue;
    let fate = isInWindow.has(node.index) ? "capped" : "compacted";
    if (session.excluded.has(node.index)) fate = "excluded";
    absent[fate].push({ node, fate });
  }
  return {
    sent,
    kept: sent.filter((row) => row.kept),
    compacted: absent.compacted,
    pruned: sent.filter((row) => row.item.pruned),
    clipped: sent.filter((row) => row.item.clipped),
    repaired: sent.filter((row) => row.repairs),
    excluded: absent.excluded,
    capped: absent.capped,
  };
}

function sentView({ node, item, kept, fate, repairs = [] }) {
  const parts = item?.parts ?? node.parts;
  const role = item?.role ? capital(item.role) : speaker(node);
  const summary = [
    el("b.role", ORIGINS[item?.origin] ?? role),
    gist(partsPreview(parts)),
    kept && badge("kept"),
    item?.origin === "replacement" && badge("replacement", "window"),
    item?.pinned && badge("pinned", "label"),
    item?.pruned && badge("pruned", "window"),
    item?.clipped && badge("clipped", "window"),
    repairs.length > 0 && badge("repaired", "bad"),
    fate && badge(fate, "window"),
    item && el("span.size", number(item.tokens)),
  ];
  const onclick = () => show({ view: "transcript", selected: node });
  const isChanged = item?.parts && !item.origin;
  const inside = () => [
    el("div.body", parts.map((part) => partView(part))),
    el("button.quiet", { onclick }, isChanged ? "See the original" : "See in the transcript"),
  ];
  const details = fold("item", summary, inside);
  if (item?.origin in ORIGINS) details.unfold();
  const notes = [...new Set(repairs)].map((kind) => el("p.repair", REPAIRS[kind] ?? kind));
  return el(`div.message.${item?.origin ?? ""}`, details, notes);
}
