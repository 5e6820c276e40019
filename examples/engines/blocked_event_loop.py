"""Coroutines that call a blocking function, so that they run one after another."""

import asyncio
import sys
import time


def download(page):
    time.sleep(0.05)
    return page


async def fetch(page):
    if "fixed" in sys.argv:
        return await asyncio.to_thread(download, page)
    return download(page)  # culprit


async def main():
    print(sum(await asyncio.gather(*map(fetch, range(160 if "fixed" in sys.argv else 40)))))


if __name__ == "__main__":
    asyncio.run(main())
