import multiprocessing as mp
import sys

CITY = [(line, 4) for line in range(40)]
RURAL = [(line, 60) for line in range(40, 80)]


def match_route(line, stops):
    cost = line
    for step in range(stops * 18_000):
        cost = (cost * 31 + step) % 99_991
    return cost


def router(inbox, outbox):
    for line, stops in iter(inbox.get, None):
        outbox.put(match_route(line, stops))


def main(variant):
    routes = CITY + RURAL
    outbox = mp.Queue()
    inboxes = [mp.Queue(), mp.Queue()] if variant == "slow" else [mp.Queue()] * 2
    workers = [mp.Process(target=router, args=(inbox, outbox)) for inbox in inboxes]
    for worker in workers:
        worker.start()
    half = len(routes) // 2
    for inbox, share in zip(inboxes, (routes[:half], routes[half:]), strict=False):
        for route in share:
            inbox.put(route)
    for inbox in inboxes:
        inbox.put(None)
    total = sum(outbox.get() for _ in routes)
    for worker in workers:
        worker.join()
    print(len(routes), "routes, total cost", total)


if __name__ == "__main__":
    main(sys.argv[1])
