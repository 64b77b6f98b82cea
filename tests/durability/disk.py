"""What a disk would hold if the process were killed, or the power were cut, at this moment.

It is stricter than a real file system, where one sync tends to carry others' changes with it. Here a file's bytes
are safe only once that file is synced, and a name only once its directory is. A rename is whole or not at all.
"""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

# By relative path: a file's bytes, or None for a directory. Directories come before what they hold.
Image = dict[Path, bytes | None]

# Whether unsynced names survive, and whether unsynced bytes do.
CRASHES = {
    "a kill": (True, True),
    "a power cut": (False, False),
    "a power cut that spares the names": (True, False),
    "a power cut that spares the bytes": (False, True),
}


@dataclass(eq=False)
class _Inode:
    # Open, so that its number is not used again and its bytes outlast its names.
    descriptor: int
    is_directory: bool
    synced_bytes: bytes = b""
    synced_names: dict[str, "_Inode"] = field(default_factory=dict)

    def bytes_now(self) -> bytes:
        return os.pread(self.descriptor, os.fstat(self.descriptor).st_size, 0)


class Disk:
    """Follows the files under `root`, other than those under `ignored`. What is there at first counts as synced."""

    def __init__(self, root: Path, ignored: Path) -> None:
        self._root = root
        self._ignored = ignored
        self._inodes: dict[int, _Inode] = {}
        for path in (root, *root.rglob("*")):
            if not path.is_relative_to(ignored):
                self.sync(path)

    def close(self) -> None:
        for inode in self._inodes.values():
            os.close(inode.descriptor)

    def sync(self, path: Path) -> None:
        inode = self._inode(path)
        if not inode.is_directory:
            inode.synced_bytes = inode.bytes_now()
            return
        before, inode.synced_names = inode.synced_names, self._names_now(inode)
        changed = set(before.values()) ^ set(inode.synced_names.values())
        self._finish_renames({it for it in changed if it.is_directory})

    def image(self, crash: str) -> Image:
        keeps_names, keeps_bytes = CRASHES[crash]
        image: Image = {}
        unlisted = [(Path(), self._inode(self._root))]
        while unlisted:
            folder, directory = unlisted.pop()
            for name, inode in sorted((self._names_now(directory) if keeps_names else directory.synced_names).items()):
                if inode.is_directory:
                    image[folder / name] = None
                    unlisted.append((folder / name, inode))
                else:
                    image[folder / name] = inode.bytes_now() if keeps_bytes else inode.synced_bytes
        return image

    def _finish_renames(self, moved: set[_Inode]) -> None:
        """A directory has one name, so the sync of either end of its rename keeps both."""
        for directory in [it for it in self._inodes.values() if it.is_directory and moved]:
            others = {name: it for name, it in directory.synced_names.items() if it not in moved}
            directory.synced_names = others | {
                name: it for name, it in self._names_now(directory).items() if it in moved
            }

    def _names_now(self, directory: _Inode) -> dict[str, _Inode]:
        if os.fstat(directory.descriptor).st_nlink == 0:
            return {}
        folder = Path(f"/proc/self/fd/{directory.descriptor}").readlink()
        return {path.name: self._inode(path) for path in folder.iterdir() if path != self._ignored}

    def _inode(self, path: Path) -> _Inode:
        number = path.stat().st_ino
        if number not in self._inodes:
            self._inodes[number] = _Inode(os.open(path, os.O_RDONLY), path.is_dir())
        return self._inodes[number]


def restore(image: Image, root: Path, ignored: Path) -> None:
    """Makes `root` hold the image, and what it has under `ignored`."""
    _empty(root, ignored)
    for path, content in image.items():
        if content is None:
            (root / path).mkdir(exist_ok=True)
        else:
            (root / path).write_bytes(content)


def _empty(folder: Path, ignored: Path) -> None:
    for path in folder.iterdir():
        if path in ignored.parents:
            _empty(path, ignored)
        elif path.is_file():
            path.unlink()
        elif path != ignored:
            shutil.rmtree(path)
