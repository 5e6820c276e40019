"""PyTorch's `DataLoader`: the loop that takes its batches, and the workers that make them."""

from __future__ import annotations

from time import perf_counter
from types import ModuleType
from typing import Any

from ..accounting.accounts import SERIALIZE, WAIT, Account
from ..accounting.consumers import Consumers
from ..context import Probe
from ..inspection.sizes import type_name
from ..wire import ConsumerWindow, Line
from ._wrappers import Function, name_of, sending, submitting

_API = "DataLoader"
_MAX_LOADERS = 1_000
_ITERABLE = 1
"""Among the values of `_DatasetKind`."""


def hook_loader(probe: Probe, module: ModuleType) -> None:
    consumers = Consumers()
    made_at: dict[int, Line | None] = {}
    unused: set[int] = set()
    send_indexes = sending(probe, "task")

    def note_line(loader_id: int) -> None:
        if len(made_at) >= _MAX_LOADERS:
            made_at.clear()
            unused.clear()
        made_at[loader_id] = probe.traffic.caller()[0]
        unused.add(loader_id)

    def make(init: Function, loader: Any, /, *args: Any, **kwargs: Any) -> None:
        probe.guard(_API, note_line, id(loader))
        init(loader, *args, **kwargs)

    def begin_pass(loader: Any, iterator_id: int, starting_s: float) -> None:
        facts = _describe(vars(loader), probe.traffic.caller()[0], made_at.get(id(loader)))
        consumers.begin_pass(iterator_id, facts, id(loader) in unused, starting_s)
        unused.discard(id(loader))

    def iterate(start: Function, loader: Any) -> Any:
        began = perf_counter()
        iterator = send_indexes(start, loader)
        probe.guard(_API, begin_pass, loader, id(iterator), perf_counter() - began)
        return iterator

    def next_batch(take: Function, iterator: Any) -> Any:
        this_pass, spent = consumers.passes.get(id(iterator)), probe.local.account.spent
        got_batch, unpickled_s, began = False, spent[SERIALIZE], perf_counter()
        try:
            batch = send_indexes(take, iterator)
            got_batch = True
            return batch
        finally:
            if this_pass is not None:
                this_pass.note_wait(began, perf_counter(), spent[SERIALIZE] - unpickled_s, got_batch)

    wrap = probe.patches.wrap
    wrap(module.DataLoader, "__init__", make)
    wrap(module.DataLoader, "__iter__", iterate)
    wrap(module.DataLoader, "_get_iterator", submitting(probe, _API))
    wrap(module._BaseDataLoaderIter, "__next__", next_batch)
    probe.watchers.append(consumers)


def _describe(settings: dict[str, Any], place: Line | None, made_at: Line | None) -> ConsumerWindow:
    def number(name: str) -> int | None:
        return settings[name] if type(settings.get(name)) is int else None

    return ConsumerWindow(
        api=_API,
        place=place,
        made_at=made_at,
        producers=number("num_workers") or 0,
        persistent=settings.get("persistent_workers") is True,
        prefetch=number("prefetch_factor"),
        batch_size=number("batch_size"),
        collate=name_of(settings.get("collate_fn"))[0],
        is_stream=number("_dataset_kind") == _ITERABLE,
    )


def hook_fetchers(probe: Probe, module: ModuleType) -> None:
    def fetch_batch(fetch: Function, fetcher: Any, indexes: Any) -> Any:
        account = probe.local.account
        if account.engine != "pytorch" or account.task is not None:
            return fetch(fetcher, indexes)
        probe.guard("task names", _begin_batch, account, fetcher, indexes)
        try:
            return fetch(fetcher, indexes)
        finally:
            account.end_task(WAIT)
            if account.tally is not None:  # Persistent workers are ended by a signal.
                probe.guard("tally", account.tally.store, account)

    for fetcher in (module._MapDatasetFetcher, module._IterableDatasetFetcher):
        probe.patches.wrap(fetcher, "fetch", fetch_batch)


def _begin_batch(account: Account, fetcher: Any, indexes: Any) -> None:
    name = type_name(fetcher.dataset)
    account.sends = "result", name
    account.begin_task(name, len(indexes) if type(indexes) is list else 1)


HOOKS = {"torch.utils.data.dataloader": hook_loader, "torch.utils.data._utils.fetch": hook_fetchers}
