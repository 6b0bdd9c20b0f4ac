// Lays the tree out as rows. Side branches come first, one lane further in, and the main child
// stays in its parent's lane: so lanes never cross, and there are at most about log2(n) of them.

const ROOMY_ROWS = 28; // A tree that takes no more rows with its prompts shown starts that way.

function isLandmark(node) {
  if (node === root || node.children.length !== 1 || siblingsOf(node).length > 1) return true;
  return Boolean(node.isLeaf || node.label || node.kind === "compaction" || node.kind === "fork");
}

// A row has a `node`, or the `run` of nodes that are folded into it. `shown` are kept unfolded.
function layOut(shown) {
  const rows = [];
  const stack = [{ node: root, lane: 0, starts: false }];
  while (stack.length) {
    let { node, lane, starts } = stack.pop();
    const run = [];
    for (; !isLandmark(node) && !shown.has(node); node = node.main) run.push(node);
    if (run.length > 1) rows.push({ run, lane });
    else if (run.length) rows.push({ node: run[0], lane });
    if (node !== root || node.children.length !== 1) rows.push({ node, lane, starts });
    if (node.main) stack.push({ node: node.main, lane, starts: false });
    for (const child of node.children.toReversed()) {
      if (child !== node.main) stack.push({ node: child, lane: lane + 1, starts: true });
    }
  }
  for (const [index, row] of rows.entries()) {
    for (const node of row.run ?? [row.node]) node.row = index;
  }
  root.row = 0;
  return rows;
}

// For each lane, the first and last row of the stretch that a path takes along it.
function lanesOf(path, rows) {
  const lanes = [];
  for (const node of path) {
    const { lane } = rows[node.row];
    lanes[lane] ??= { from: node.row };
    lanes[lane].to = node.row;
    if (lanes[lane].from === node.row && lane > 0) lanes[lane - 1].to = node.row;
  }
  return lanes;
}
