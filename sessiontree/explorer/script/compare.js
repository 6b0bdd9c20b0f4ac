// Two branches side by side, from where they part.

// The branch that parts from this one nearest to the selection.
function nearestOther() {
  const parting = (node) => siblingsOf(node).length > 1;
  const { path, selected } = state;
  const node = path.slice(0, selected.depth + 1).findLast(parting) ?? path.find(parting);
  if (node) return tipBelow(siblingsOf(node)[node.rank - 1] ?? siblingsOf(node)[1]);
  return tips.find((tip) => tip !== path.at(-1));
}

function compareView() {
  const { path, otherPath } = state;
  if (!otherPath) return emptyView("Nothing to compare", "This conversation has only one branch.");
  const ancestor = path.findLast((node) => isOn(otherPath, node));
  const sides = [sideView("a", path, ancestor), sideView("b", otherPath, ancestor)];
  const swap = () => show({ tip: otherPath.at(-1), other: path.at(-1), selected: ancestor });
  const shared = path.slice(0, ancestor.depth + 1).filter(isMessage).length;
  const parting = el(
    "header.parting",
    el("b", shared ? `They share ${count(shared, "message")}, up to` : "They part at the start"),
    shared > 0 && el("span.gist", `${speaker(ancestor)}: ${preview(ancestor)}`),
    iconButton("swap", "Swap sides", swap),
  );
  return {
    element: el("div.compare", parting, sides.map((side) => side.element)),
    stops: sides[0].rows.nodes,
    stopsFor: (node) => sides[isOn(path, node) ? 0 : 1].rows.nodes,
    reveal(node) {
      for (const { scroller } of sides) scroller.fill();
      const side = sides.find(({ rows }) => rows.indexOf(node) >= 0);
      return side?.scroller.reveal(side.rows.indexOf(node));
    },
  };
}

function sideView(letter, path, ancestor) {
  const tip = path.at(-1);
  const rows = new Rows(path, ancestor.depth + 1);
  const last = rows.nodes.length;
  const end = () => el("p.end", last ? "End of this branch" : "This branch ends here");
  const scroller = new Scroller(last + 1, (i) => (i < last ? rows.build(i, false) : end()));
  const own = path.slice(ancestor.depth + 1);
  const named = own.findLast((node) => node.label || node.kind === "fork");
  const name = named?.label ?? named?.name ?? (tip === currentLeaf ? "Current branch" : "Branch");
  const open = () => show({ view: "transcript", tip, selected: own[0] ?? tip });
  const size = count(own.filter(isMessage).length, "message");
  const header = el(
    "header",
    el("span.letter", letter.toUpperCase()),
    el("b", name),
    el("span.gist", `${size} · ${short(tip.sent.tokens)} tokens of context`),
    el("button.quiet", { onclick: open }, "Open"),
  );
  return { rows, scroller, element: el(`section.side.${letter}`, header, scroller.element) };
}
