// The selected entry's particulars, its link and the command to fork from it.

function forkCommand(node) {
  const command = node.session.fork_command;
  const entry = node.kind === "fork" ? node.parent : node;
  return command && entry !== root ? `${command} ${entry.quoted_id ?? entry.id}` : null;
}

function copyLink() {
  copy(location.href.split("#")[0] + fragment(), "Link");
}

function copyForkCommand() {
  const command = forkCommand(state.selected);
  if (command) copy(command, "Fork command");
}

function updateFooter() {
  const node = state.selected;
  const facts = [node.time != null && dates.format(node.time * 1000), ...(node.notes ?? [])];
  const command = forkCommand(node);
  const content = [
    el("b", speaker(node)),
    el("span.gist", facts.filter(Boolean).join(" · ")),
    command && el("code.command", { title: command }, command),
    command && el("button", { onclick: copyForkCommand }, icon("copy"), "Fork command"),
    el("button", { onclick: copyLink }, icon("link"), "Link"),
  ];
  byId("footer").replaceChildren(...content.filter(Boolean));
}
