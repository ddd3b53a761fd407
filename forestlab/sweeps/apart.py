"""One fit in a process of its own, where it need not share Python's lock.

`multiprocessing` would run the user's script again, and refuses to start from a pool's worker.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from forestlab.sweeps.fitting import Repeat, fit_repeat
from forestlab.sweeps.inputs import SweepInputs
from forestlab.sweeps.plan import PlannedFit
from forestlab.sweeps.progress import REPORT_SECONDS


def fit_apart(inputs: SweepInputs, planned: PlannedFit, tick: Callable[[], None]) -> Repeat | None:
    """None if the process fails: the same fit on a thread then gives the result, or the error. `tick` may cancel."""
    tick()
    command, paths = [sys.executable, "-P", "-m", __name__], {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with suppress(OSError), subprocess.Popen(command, env=os.environ | paths, **pipes) as child:
        try:
            assert child.stdin
            pickle.dump((inputs, planned), child.stdin)
            while True:
                with suppress(subprocess.TimeoutExpired):
                    output, _ = child.communicate(timeout=REPORT_SECONDS)
                    return None if child.returncode else pickle.loads(output)
                tick()
        finally:
            child.kill()
    return None


if __name__ == "__main__":
    pickle.dump(fit_repeat(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
