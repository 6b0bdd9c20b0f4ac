// Unpacks what the library computed for each node (`Sent` in page.py). It decides nothing itself.

function contextAt(target) {
  const path = pathTo(target);
  const repairs = new Map();
  let items = [];
  for (const { sent } of path) {
    if (sent.splice) {
      const before = items;
      items = sent.splice.flatMap((piece) => (piece.length ? before.slice(...piece) : piece));
    }
    for (const item of sent.append ?? []) items.push(item);
    for (const repair of sent.repairs_dropped ?? []) repairs.delete(String(repair));
    for (const repair of sent.repairs_added ?? []) repairs.set(String(repair), repair);
  }
  const { sent } = target;
  return {
    path,
    window: path.findLast((node) => node.kind === "compaction"),
    tokens: (sent.capped ?? sent).tokens,
    limit: sent.limit,
    items: (sent.capped?.items ?? items).map((index) => page.items[index]),
    uncapped: items.map((index) => page.items[index]),
    repairs: sent.capped?.repairs ?? [...repairs.values()],
    lacksCap: Boolean(sent.has_cap && !sent.capped),
  };
}
