"""The memory limit of a container or a batch job."""

import pytest

from diagnose.collectors.probe.machine import memory_limit

UNLIMITED_V1 = "9223372036854771712"


@pytest.mark.parametrize(
    ("cgroup", "files", "limit"),
    [
        ("0::/", {"memory.max": "500000000"}, 500_000_000),
        ("0::/job/step", {"job/memory.max": "300000000", "job/step/memory.max": "max"}, 300_000_000),
        ("0::/job", {"job/memory.max": "max", "job/memory.high": "200000000"}, 200_000_000),
        ("4:memory:/docker/abc\n1:cpu:/", {"memory/memory.limit_in_bytes": "400000000"}, 400_000_000),
        ("4:memory:/a/b", {"memory/a/memory.limit_in_bytes": "1000", "memory/a/b/memory.limit_in_bytes": "2000"}, 1000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": UNLIMITED_V1}, None),
        ("0::/job", {}, None),
    ],
)
def test_the_lowest_limit_of_the_cgroups_around_a_process_counts(tmp_path, cgroup, files, limit):
    files = {"proc/self/cgroup": cgroup} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")

    assert memory_limit(str(tmp_path)) == limit
