"""What a disk may hold when the power fails, given what was written and what was synced."""

SECTOR = 512


class File:
    def __init__(self):
        self.synced = bytearray()
        self.unsynced = []

    def sync(self):
        for event in self.unsynced:
            _apply(self.synced, event)
        self.unsynced.clear()

    def after_power_loss(self, rng):
        """Each unsynced change is kept, dropped, or torn between sectors."""
        content, odds = self.synced.copy(), rng.choice([(0, 1, 0), (1, 1, 1), (20, 1, 1)])
        for event in self.unsynced:
            (fate,) = rng.choices(["kept", "dropped", "torn"], odds)
            if fate == "kept":
                _apply(content, event)
            elif fate == "torn":
                for piece in _sectors(event):
                    if rng.random() < 0.5:
                        _apply(content, piece)
        return content


class Folder:
    """Creating or deleting a file lasts only once the folder itself is synced."""

    def __init__(self, path):
        self._path = path
        self._names = {}  # for each, the files that it has meant since that sync; None is absence

    def play(self, event):
        if event.path == self._path:
            self._names = {name: files[-1:] for name, files in self._names.items()}
        elif event.path.parent == self._path and not event.path.name.endswith("-shm"):
            files = self._names.setdefault(event.path.name, [None])
            if event.kind == "U":
                files.append(None)
                return
            if files[-1] is None:
                files.append(File())
            if event.kind == "S":
                files[-1].sync()
            else:
                files[-1].unsynced.append(event)

    def after_power_loss(self, rng, target):
        for name, files in self._names.items():
            if file := rng.choice(files):
                (target / name).write_bytes(file.after_power_loss(rng))

    def as_written(self):
        contents = {}
        for name, (*_, file) in self._names.items():
            if file:
                file.sync()
                contents[name] = bytes(file.synced)
        return contents


def _apply(content, event):
    content.extend(bytes(max(event.number - len(content), 0)))
    end = len(content) if event.kind == "T" else event.number + len(event.data)
    content[event.number : end] = event.data


def _sectors(event):
    start = 0
    while start < len(event.data):
        end = start + SECTOR - (event.number + start) % SECTOR
        yield event._replace(number=event.number + start, data=event.data[start:end])
        start = end
