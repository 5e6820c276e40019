"""A training loop that waits for a dataset which does the same costly work in every epoch."""

import sys

import torch
from torch.utils.data import DataLoader, Dataset

FIXED = "fixed" in sys.argv


def features(index):
    return torch.tensor([sum((index * step + k) % 7 for k in range(300)) / 1e3 for step in range(32)])  # culprit


class Signals(Dataset):
    def __init__(self):
        self.ready = [features(index) for index in range(len(self))] if FIXED else None

    def __len__(self):
        return 256

    def __getitem__(self, index):
        return self.ready[index] if FIXED else features(index)


if __name__ == "__main__":
    torch.set_num_threads(1)
    model = torch.nn.Sequential(torch.nn.Linear(32, 768), torch.nn.Linear(768, 768), torch.nn.Linear(768, 1))
    loader = DataLoader(Signals(), batch_size=64, num_workers=2, persistent_workers=True)
    for _ in range(16):
        for batch in loader:
            model(batch).square().mean().backward()
