"""PyTorch's `DataLoader`."""

from diagnose.analyzers.engines.profile import Api, Loader, Profile

_LOADER = Loader(
    item="batch",
    items="batches",
    a_pass="epoch",
    options={
        "set-workers": "num_workers",
        "keep-workers-alive": "persistent_workers",
        "prefetch-more": "prefetch_factor",
    },
    sharding="info = torch.utils.data.get_worker_info()   # in __iter__\nparts = parts[info.id :: info.num_workers]",
    collating_file="collate.py",
)

PROFILE = Profile(
    name="pytorch",
    stdlib_folders=("torch/utils/data",),
    apis={"DataLoader": Api({"limit-consumer-threads": "torch.set_num_threads({value})"}, loader=_LOADER)},
    heading="PyTorch's DataLoader",
    order=8,
    usual_fixes={
        "starvation": "Raise `num_workers` while cores are free. After that, make `__getitem__` cheaper.",
        "communication-overhead": "Let a batch be a few large tensors, and not many small objects.",
        "oversubscription": "Lower `torch.set_num_threads` by the number of busy workers.",
        "startup-overhead": "`persistent_workers=True`.",
        "io-bound": "Raise `num_workers` beyond the number of cores.",
    },
)
