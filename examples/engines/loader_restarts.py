"""A loader whose workers are started again for each epoch, and open their data each time."""

import sys
import time

import torch
from torch.utils.data import DataLoader, TensorDataset

FIXED = "fixed" in sys.argv


def open_archive(worker):
    time.sleep(0.15)


if __name__ == "__main__":
    torch.set_num_threads(1)
    model = torch.nn.Sequential(torch.nn.Linear(32, 1024), torch.nn.Linear(1024, 1024), torch.nn.Linear(1024, 1))
    data = TensorDataset(torch.rand(1024, 32))
    loader = DataLoader(data, 128, num_workers=2, worker_init_fn=open_archive, persistent_workers=FIXED)  # culprit
    for _ in range(12):
        for (batch,) in loader:
            model(batch).square().mean().backward()
