import base64
import random
import re
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed

BUILDS = 40
ATTESTATION_BYTES = 11_500


def read_log(build):
    rng = random.Random(build)
    outcomes = rng.choices(["ok", "skipped", "error"], [90, 9, 1], k=2_000)
    lines = [f"check {number} of unit {build}: {outcome}" for number, outcome in enumerate(outcomes)]
    if build == 17:
        lines.append("attestation " + base64.b64encode(rng.randbytes(ATTESTATION_BYTES)).decode())
    return "\n".join(lines)


def failures(build, pattern):
    log = read_log(build)
    return len(re.findall(pattern, log, re.IGNORECASE | re.MULTILINE))


def main(variant):
    pattern = r".*\b(?:error|panic)\b.*"
    if variant == "fixed":
        pattern = "^" + pattern
    with ProcessPoolExecutor(2) as pool:
        futures = [pool.submit(failures, build, pattern) for build in range(BUILDS)]
        print("failed checks:", sum(future.result() for future in as_completed(futures)))


if __name__ == "__main__":
    main(sys.argv[1])
