"""A training loop that reads its own samples from slow storage. Fixed, it is a well-fed loop."""

import sys
import time

import torch
from torch.utils.data import DataLoader, Dataset

FIXED = "fixed" in sys.argv


class Recordings(Dataset):
    def __len__(self):
        return 2048

    def __getitem__(self, index):
        time.sleep(0.001)
        return torch.full((32,), index / 2048)


if __name__ == "__main__":
    torch.set_num_threads(1)
    model = torch.nn.Sequential(torch.nn.Linear(32, 2048), torch.nn.Linear(2048, 2048), torch.nn.Linear(2048, 1))
    loader = DataLoader(Recordings(), batch_size=32, num_workers=4 if FIXED else 0)  # culprit
    for batch in loader:
        model(batch).square().mean().backward()
