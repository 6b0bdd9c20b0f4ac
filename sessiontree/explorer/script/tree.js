// The page's data (see page.py) as linked nodes. Nothing here recurses: a tree can be very deep.

const page = JSON.parse(byId("data").textContent);
const nodes = page.nodes;
const root = nodes[0];
const nodeById = new Map();

for (const [index, node] of nodes.entries()) {
  const parent = nodes[node.parent];
  node.index = index;
  node.parent = parent;
  node.depth = parent ? parent.depth + 1 : 0;
  node.rank = parent ? parent.children.push(node) - 1 : 0;
  node.children = [];
  node.size = 1;
  node.kind ??= "message";
  node.parts ??= [];
  node.session = page.sessions[node.session ?? 0];
  nodeById.set(node.id, node);
}

for (const session of page.sessions) {
  session.leaf = nodes[session.leaf];
  session.leaf.isLeaf = true;
  session.excluded = new Set(session.excluded);
}

const currentLeaf = page.sessions[0].leaf;

// A node's `main` child leads to the current leaf, or else to the most entries.
for (const node of nodes.slice(1).reverse()) {
  node.parent.size += node.size;
  if (node.size > (node.parent.main?.size ?? 0)) node.parent.main = node;
}
for (let node = currentLeaf; node.parent; node = node.parent) node.parent.main = node;

const isEnd = (node) => node.isLeaf || !node.main;
const tips = nodes.filter(isEnd);
const siblingsOf = (node) => node.parent?.children ?? [node];
const isMessage = (node) => node.kind === "message";
const holdsResult = (node) => node.parts.some((part) => part.type === "result");
// Agents also speak as the user, in messages that open with a tag such as <environment_context>.
const isPrompt = (node) =>
  node.role === "user" && !holdsResult(node) && !/^<[\w-]+>/.test(preview(node));

// A path starts with the root, so a node's place in it is its depth.
function pathTo(tip) {
  const path = [];
  for (let node = tip; node; node = node.parent) path.push(node);
  return path.reverse();
}

const isOn = (path, node) => path[node.depth] === node;

// Where the branch through a node ends. It stays in the node's session if that goes on.
function tipBelow(node) {
  while (!isEnd(node)) {
    const isOwn = (child) => child.session === node.session;
    const next = isOwn(node.main) ? node.main : node.children.findLast(isOwn);
    if (!next) break;
    node = next;
  }
  return node;
}

const ENTITIES = { "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'", "&amp;": "&" };

function partText(part) {
  if (part.html != null) {
    return part.html.replace(/<[^>]*>/g, "").replace(/&[#\w]+;/g, (name) => ENTITIES[name] ?? name);
  }
  const inner = [...(part.fields?.flat() ?? []), ...(part.parts?.map(partText) ?? [])];
  return [part.name, part.text, ...inner].filter(Boolean).join("\n");
}

function speaker(node) {
  if (!isMessage(node)) return node.kind === "compaction" ? "Compaction" : capital(node.kind);
  return node.role === "user" && holdsResult(node) ? "Tool" : capital(node.role);
}

const callPreview = (call) => oneLine(call.fields.map(([, value]) => oneLine(value)).join("  "));

// One line that tells a node from its neighbours.
function preview(node) {
  if (node === root) return "Start";
  if (node.kind === "compaction") return `Window ${node.generation}`;
  if (!isMessage(node)) return node.name;
  return (node.preview ??= partsPreview(node.parts));
}

function partsPreview(parts) {
  const said = parts.find((part) => part.type === "text" && partText(part).trim());
  const part = said ?? parts.find((part) => part.type === "call") ?? parts[0];
  if (!part) return "Empty message";
  if (part.type === "call") return `${part.name} ${callPreview(part)}`;
  return oneLine(partText(part)) || capital(part.type);
}
