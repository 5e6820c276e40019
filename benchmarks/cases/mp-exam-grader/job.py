import multiprocessing as mp
import random
import sys
import threading
import time

KEY_LOCK = threading.Lock()
ANSWER_KEY = {}


def refresh_key(started):
    with KEY_LOCK:  # held for as long as the key takes to arrive
        started.set()
        time.sleep(0.4)
        ANSWER_KEY["seed"] = 7


def grade(student):
    with KEY_LOCK:
        seed = ANSWER_KEY.setdefault("seed", 7)
    key, answers = random.Random(seed), random.Random(student + 100)
    return sum(key.randrange(4) == answers.randrange(4) for _ in range(60_000))


def main(variant):
    started = threading.Event()
    threading.Thread(target=refresh_key, args=(started,), daemon=True).start()
    started.wait()
    context = mp.get_context("fork" if variant == "slow" else "spawn")
    with context.Pool(2) as pool:
        marks = pool.map(grade, range(48))
    print("marks:", sum(marks))


if __name__ == "__main__":
    main(sys.argv[1])
