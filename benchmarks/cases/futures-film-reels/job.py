from concurrent.futures import ProcessPoolExecutor, as_completed

FRAMES = {"feature": 600, **{f"trailer-{number}": 30 for number in range(60)}}


def grade_reel(frames):
    exposure = 0
    for frame in range(frames):
        for pixel in range(25_000):
            exposure += (pixel * 7 + frame) % 256
    return exposure


def main():
    longest_first = sorted(FRAMES, key=FRAMES.get, reverse=True)
    with ProcessPoolExecutor(2) as pool:
        futures = {pool.submit(grade_reel, FRAMES[reel]): reel for reel in longest_first}
        exposures = {futures[future]: future.result() for future in as_completed(futures)}
    print(len(exposures), "reels, exposure", sum(exposures.values()))


if __name__ == "__main__":
    main()
