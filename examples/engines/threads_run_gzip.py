"""Threads that keep every core busy through an external program. This job is healthy."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

DATA = os.urandom(1_500_000).hex().encode()


def pack(number):
    return len(subprocess.run(["gzip", "-9"], input=DATA, capture_output=True, check=True).stdout)


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as executor:
        print(sum(executor.map(pack, range(12 * os.cpu_count()))))
