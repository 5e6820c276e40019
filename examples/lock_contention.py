"""Workers hash while they hold the lock on a shared counter. `fixed` holds it only to add."""

import hashlib
import sys
from multiprocessing import Lock, Pool, RawValue


def share(shared_lock, shared_total):
    global lock, total
    lock, total = shared_lock, shared_total


def first_byte(account):
    return hashlib.pbkdf2_hmac("sha256", str(account).encode(), b"salt", 250_000)[0]


def add(account):
    with lock:  # culprit
        total.value += first_byte(account)


def add_briefly(account):
    value = first_byte(account)
    with lock:
        total.value += value


if __name__ == "__main__":
    result = RawValue("l")
    with Pool(2, initializer=share, initargs=(Lock(), result)) as pool:
        pool.map(add_briefly if "fixed" in sys.argv else add, range(34), chunksize=1)
    print("total:", result.value)
