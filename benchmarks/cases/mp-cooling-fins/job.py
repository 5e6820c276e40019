import multiprocessing as mp

NODES = 50
MAX_ITER = 4_000
TOLERANCE = 1e-7


def solve(design):
    leak = 1e-4 * (1 + design % 9)
    heat = [1.0] + [0.0] * NODES
    for iteration in range(MAX_ITER):  # noqa: B007
        residual = 0.0
        for node in range(1, NODES):
            value = (heat[node - 1] + heat[node + 1]) / (2 + leak)
            residual = max(residual, abs(value - heat[node]))
            heat[node] = value
        if residual < TOLERANCE:
            break
    return sum(heat), iteration + 1


def main():
    results = []
    with mp.get_context("spawn").Pool(2) as pool:
        for alloy in range(4):
            results += pool.map(solve, range(alloy * 36, (alloy + 1) * 36), chunksize=2)
    heats, iterations = zip(*results, strict=False)
    print(f"stored heat {sum(heats):.4f}, at most {max(iterations)} of {MAX_ITER} iterations")


if __name__ == "__main__":
    main()
