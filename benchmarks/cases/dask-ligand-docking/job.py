import sys

import numpy as np
from distributed import Client, LocalCluster

SERIES = 4
LIGANDS = 8


def dock(grid, ligand):
    poses = np.random.default_rng(ligand).integers(0, grid.size, (1_000, 40))
    return float(grid.ravel()[poses].sum(axis=1).min())


def main(variant):
    grid = np.random.default_rng(0).standard_normal((140, 140, 140))
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster) as client:
        if variant == "fixed":
            grid = client.scatter(grid, broadcast=True)
        energies = []
        for series in range(SERIES):
            ligands = range(series * LIGANDS, (series + 1) * LIGANDS)
            futures = [client.submit(dock, grid, ligand, key=f"dock-{ligand}") for ligand in ligands]
            energies += client.gather(futures)
    print(f"{len(energies)} ligands, best energy {min(energies):.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
