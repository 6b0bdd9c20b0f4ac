// The chosen branch, from start to end.

function transcriptView() {
  const rows = new Rows(state.path);
  const last = rows.nodes.length;
  const build = (index) => (index < last ? rows.build(index) : endView(state.path.at(-1)));
  const scroller = new Scroller(last + 1, build);
  return {
    element: scroller.element,
    stops: rows.nodes,
    reveal: (node, offset) => scroller.reveal(Math.max(0, rows.indexOf(node)), offset),
  };
}

function endView(tip) {
  let words = tip.isLeaf ? "End of this fork" : "End of this branch";
  if (tip === currentLeaf) words = page.shared ? "End" : "Current leaf";
  if (nodes.length === 1) words = "No messages yet";
  const onclick = () => select(tip.main);
  const onward = count(tip.size - 1, "later entry", "later entries");
  return el("p.end", words, tip.main && el("button.quiet", { onclick }, `Show ${onward}`));
}

function emptyView(headline, advice) {
  return { element: el("div.empty", el("h2", headline), el("p", advice)), stops: [], reveal() {} };
}
