import multiprocessing as mp
import random
import sys

TARGETS = 60
REPLAY_STEPS = 300_000


def fuzz(target):
    rng = random.Random(target)
    return max(rng.getrandbits(20) for _ in range(25_000))


def coverage(edge):
    seen = set()
    for _ in range(REPLAY_STEPS):
        edge = (edge * 1103 + 12345) % 1_000_003
        seen.add(edge % 4093)
    return sum(seen) + edge


def fuzz_and_cover(target):
    return coverage(fuzz(target))


def main(variant):
    report = []

    def record(best_input):
        report.append(coverage(best_input))

    with mp.Pool(2) as pool:
        for target in range(TARGETS):
            if variant == "slow":
                pool.apply_async(fuzz, (target,), callback=record)
            else:
                pool.apply_async(fuzz_and_cover, (target,), callback=report.append)
        pool.close()
        pool.join()
    print(len(report), "targets, coverage checksum", sum(report))


if __name__ == "__main__":
    main(sys.argv[1])
