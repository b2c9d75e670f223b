"""Works with numpy in threads, and in processes that are started in each way."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy  # type: ignore[import-not-found, unused-ignore]


def work(seed: int) -> float:
    matrix = numpy.random.default_rng(seed).random((120, 120))
    return round(float(numpy.linalg.svd(matrix @ matrix)[1][0]), 6)


def main() -> None:
    Path(os.environ["READY"]).touch()
    sys.stdin.read()
    with ThreadPoolExecutor(2) as threads:
        print(list(threads.map(work, range(4))), flush=True)
    for method in ["fork", "spawn"]:
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(pool.map(work, range(4)), flush=True)
            pool.close()
            pool.join()
    subprocess.run(["seq", "3"], check=True)


if __name__ == "__main__":
    main()
