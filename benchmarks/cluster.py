"""What running on Dask adds to a sweep, and from that, how many cores one client can keep busy.

    python -m benchmarks.cluster [--rows 2000 20000] [--workers 2] [--trees 200]

The same sweep runs on local threads and on a loopback cluster with as many cores. The client takes in and logs every
result on one thread, so a fit's CPU time divided by the client's CPU time per fit bounds the cores that it can feed.
"""

import argparse
import tempfile
import time
from multiprocessing import get_context
from multiprocessing.connection import Connection

import pandas as pd
from distributed import LocalCluster
from sklearn.datasets import make_classification

import forestlab as fl
from forestlab.sweeps.lineage import differences


def host_cluster(workers: int, line: Connection) -> None:
    """In a process of its own, so that the scheduler's CPU time does not count as the client's."""
    with LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as hosted:
        line.send(hosted.scheduler_address)
        line.recv()


def timed(rows: int, **options: object) -> tuple[fl.SweepResult, float, float]:
    """A sweep, with its wall time and this process's CPU time."""
    X, y = make_classification(rows, 30, n_informative=10, random_state=0)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    wall, cpu = time.perf_counter(), time.process_time()
    result = fl.sweep(table, "y", models="bagging,forest", **options)
    return result, time.perf_counter() - wall, time.process_time() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 20_000])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--trees", type=int, default=200)
    arguments = parser.parse_args()
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    host = context.Process(target=host_cluster, args=(arguments.workers, theirs))
    host.start()
    theirs.close()
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as store:
            places = ({"jobs": arguments.workers}, {"scheduler": ours.recv()})
            for place in places:  # imports and compiled code, on the client and on every worker
                timed(200, store=store, trees=20, **place)
            print(
                "| Rows | Fits | Threads, s | Dask, s | Client CPU per fit, ms | Cores one client feeds | Identical |"
            )
            print("|---|---|---|---|---|---|---|")
            for rows in arguments.rows:
                (local, local_wall, local_cpu), (remote, wall, cpu) = (
                    timed(rows, store=store, trees=arguments.trees, **place) for place in places
                )
                fits = sum(run.repeats for run in local.runs)
                same = differences(local.runs, remote.runs) == []
                figures = f"{local_wall:.1f} | {wall:.1f} | {1000 * cpu / fits:.0f} | {local_cpu / cpu:.0f}"
                print(f"| {rows:,} | {fits} | {figures} | {'yes' if same else 'NO'} |")
    finally:
        ours.send("stop")
        host.join()


if __name__ == "__main__":
    main()
