"""Every task fails at its last step, and nobody asks for a result. So the job seems to succeed.

python task_errors.py          # prints "done", but each task has raised a KeyError
python task_errors.py fixed    # the key is spelled right, and the script asks for each result
"""

import sys
from concurrent.futures import ProcessPoolExecutor


def check(order, key):
    total = sum(price * price % 7 for price in range(order["lines"]))
    assert total <= order[key]  # culprit


if __name__ == "__main__":
    orders = [{"lines": 1_500_000 + number, "limit": 10**9} for number in range(40)]
    with ProcessPoolExecutor(2) as pool:
        futures = [pool.submit(check, order, "limit" if "fixed" in sys.argv else "Limit") for order in orders]
    if "fixed" in sys.argv:
        for future in futures:
            future.result()
    print("done")
