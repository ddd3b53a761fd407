"""Tell a sweep that is being written from one whose writer died.

A writer holds a file lock, which the system frees the moment the process ends; no process id is involved. Where the
lock cannot be seen, which is from another machine, a heartbeat in the store stands in for it.
"""

from __future__ import annotations

import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from forestlab.errors import ForestlabError
from forestlab.store.entities import Row, Tag
from forestlab.store.location import Location, locks_folder, state_folder
from forestlab.store.tracking import now

HEARTBEAT_SECONDS = 10.0
SILENCE_SECONDS = 60.0
_probing = threading.Lock()


class Claim:
    """The right to write one sweep. `token` is the sweep's lock name, a dot, and a name for this turn."""

    def __init__(self, location: Location, earlier: Row | None = None) -> None:
        from filelock import FileLock, Timeout

        name = _lock_name(earlier) if earlier else uuid.uuid4().hex
        self.token = f"{name}.{uuid.uuid4().hex[:8]}"
        self._folder = _folder(location)
        self._lock = FileLock(self._folder / f"{name}.lock", thread_local=False)
        self._stop = threading.Event()
        try:
            self._lock.acquire(timeout=1)  # a reader's probe holds it for an instant
        except Timeout:
            raise still_running() from None
        if not location.database:
            (self._folder / self.token).touch()  # tells readers on this machine that the lock has the answer

    def keep_beating(self, beat: Callable[[], None]) -> None:
        def loop() -> None:
            while not self._stop.wait(HEARTBEAT_SECONDS):
                with suppress(ForestlabError):  # the writer meets the same fault, and reports it
                    beat()

        threading.Thread(target=loop, name="forestlab-heartbeat", daemon=True).start()

    def __enter__(self) -> Claim:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._stop.set()
        self._lock.release()
        if failure is None:
            with suppress(OSError):
                for path in self._folder.glob(self.token.partition(".")[0] + ".*"):
                    path.unlink()


def heartbeat() -> dict[str, str]:
    return {Tag.HEARTBEAT: str(now())}


def still_running() -> ForestlabError:
    return ForestlabError("This sweep is still running. Wait for it to end, or stop it first.")


def is_alive(location: Location, row: Row) -> bool:
    """Whether someone is writing this sweep, which MLflow says is RUNNING."""
    folder, name = _folder(location), _lock_name(row)
    turn = row.tags.get(Tag.WRITER, "").partition(".")[2]
    if location.database or (turn.isalnum() and (folder / f"{name}.{turn}").exists()):
        return _is_held(folder / f"{name}.lock")
    beat = row.tags.get(Tag.HEARTBEAT, "")
    return beat.isdecimal() and now() - int(beat) < 1000 * SILENCE_SECONDS


def _is_held(path: Path) -> bool:
    if not path.exists():
        return False
    from filelock import FileLock, Timeout

    try:
        with _probing, FileLock(path, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only copy, which nobody can be writing
        return False


def _folder(location: Location) -> Path:
    # Not by store: one server goes by several addresses, and the names are unique anyway.
    return locks_folder(location.database) if location.database else state_folder() / "locks"


def _lock_name(row: Row) -> str:
    name = row.tags.get(Tag.WRITER, "").partition(".")[0]
    return name if name.isalnum() else row.id  # anyone can edit a tag, and this becomes a path
