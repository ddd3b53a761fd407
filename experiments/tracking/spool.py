"""Results that a remote store could not take, kept on this machine until the sweep is resumed."""

import dataclasses
import json
import shutil
from collections.abc import Iterator

from experiments.records import RunResult
from experiments.settings import Settings
from experiments.tracking.disk import replacing
from experiments.tracking.location import state_folder
from experiments.tracking.tables import plain, read_parquet, write_parquet


class Spool:
    def __init__(self, sweep_id: str) -> None:
        self.folder = state_folder() / "spool" / sweep_id

    def __len__(self) -> int:
        return len(list(self.folder.glob("*.json")))

    def put(self, result: RunResult, position: int) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, frame in result.tables.items():
            write_parquet(frame, self.folder / f"{position}-{name}.parquet")
        fields = vars(result) | {"settings": dataclasses.asdict(result.settings), "tables": list(result.tables)}
        # Written last: a result without it is incomplete, and is fitted again.
        with replacing(self.folder / f"{position}.json") as draft:
            draft.write_text(json.dumps(fields, default=plain))

    def results(self) -> Iterator[tuple[RunResult, int]]:
        for position in sorted(int(path.stem) for path in self.folder.glob("*.json")):
            try:
                fields = json.loads((self.folder / f"{position}.json").read_text())
                tables = {name: read_parquet(self.folder / f"{position}-{name}.parquet") for name in fields["tables"]}
            except (OSError, ValueError):  # damaged, so it too is fitted again
                continue
            yield RunResult(**fields | {"settings": Settings(**fields["settings"]), "tables": tables}), position

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
