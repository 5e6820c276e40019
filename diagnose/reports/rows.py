"""The rows of a ledger: one per account where there are few, groups and outliers where there are many."""

import re
from collections import defaultdict

from msgspec import Struct

from diagnose.analyzers import words
from diagnose.analyzers.diagnosis import Account, Diagnosis
from diagnose.recording.model import STATES, State
from diagnose.reports.text import ROLE_WORDS, STATE_WORDS

MOST_ROWS = 12  # What fits the first screen.
_MOST_SINGLED_OUT = 6  # Leaves half of the rows for the groups.
_HELPER_ROLES = ("feeder", "collector", "event-loop", "other")
_ALL_BUT_A_CELL = 0.95  # The rest is about one cell of a bar.
_ODD_PLURALS = {"process": "processes", "nanny": "nannies"}


class Row(Struct, frozen=True):
    name: str
    accounts: list[Account]

    @property
    def shares(self) -> dict[State, float]:
        """Of the states that took any time."""
        seconds = {state: sum(account.time_s.get(state) or 0.0 for account in self.accounts) for state in STATES}
        total = sum(seconds.values())
        return {state: value / total for state, value in seconds.items() if value > 0}

    @property
    def shares_in_words(self) -> str:
        largest_first = sorted(self.shares.items(), key=lambda item: -item[1])
        return ", ".join(
            f"{words.percent(share)} {STATE_WORDS[s]}" for s, share in largest_first if share >= words.ROUNDS_TO_ZERO
        )

    @property
    def busy(self) -> float | None:
        """The share spent computing, if that was measured."""
        measured = self.shares and any(account.time_s.get("compute") is not None for account in self.accounts)
        return self.shares.get("compute", 0.0) if measured else None

    @property
    def tasks(self) -> int | None:
        counts = [account.tasks for account in self.accounts if account.tasks is not None]
        return sum(counts) if counts else None

    @property
    def peak_rss_bytes(self) -> int | None:
        """None for a helper thread, whose process has a row already."""
        owners = [account for account in self.accounts if account.role not in _HELPER_ROLES]
        return max((account.peak_rss_bytes or 0 for account in owners), default=0) or None


def worker_rows(diagnosis: Diagnosis) -> list[Row]:
    workers = diagnosis.workers
    if len(workers) <= MOST_ROWS:
        return [Row(worker.name, [worker]) for worker in workers]
    blamed = [i for f in diagnosis.findings if len(f.workers) <= _MOST_SINGLED_OUT for i in f.workers]
    outliers = [i for i, worker in enumerate(workers) if worker.outlier]
    singled_out = list(dict.fromkeys(blamed + outliers))[:_MOST_SINGLED_OUT]
    rows = [Row(workers[i].name, [workers[i]]) for i in singled_out]
    rest = [worker for i, worker in enumerate(workers) if i not in singled_out]
    if unusual := [worker for worker in rest if worker.outlier]:
        rows.append(Row(words.counted(len(unusual), "more outlier"), unusual))
    usual = [worker for worker in rest if not worker.outlier]
    return rows + _grouped(usual, "other" if rows else "worker", MOST_ROWS - len(rows))


def _grouped(workers: list[Account], noun: str, room: int) -> list[Row]:
    """By host, or else by name without its number, where that makes a few groups."""
    by_host: dict[str, list[Account]] = defaultdict(list)
    by_name: dict[str, list[Account]] = defaultdict(list)
    for worker in workers:
        by_host[f"on {worker.host}"].append(worker)
        by_name["× " + re.sub(r"[-_:\d ]+$", "", worker.name)].append(worker)
    for groups in (by_host, by_name):
        if 1 < len(groups) <= room:
            return [Row(f"{len(group)} {label}", group) for label, group in groups.items()]
    return [Row(words.counted(len(workers), noun), workers)] if workers else []


def other_rows(diagnosis: Diagnosis) -> list[Row]:
    """One row per role, the driver first. Its helper threads are left out if they did nothing that a bar could show."""
    by_role: dict[str, list[Account]] = defaultdict(list)
    for account in diagnosis.others:
        by_role[account.role].append(account)
    rows = []
    for role, accounts in by_role.items():
        name = role if len(accounts) == 1 else words.counted(len(accounts), role, _ODD_PLURALS.get(role))
        row = Row(f"{name} ({ROLE_WORDS[role]})" if role in ROLE_WORDS else name, accounts)
        if role not in _HELPER_ROLES or row.shares.get("queue_wait", 0.0) < _ALL_BUT_A_CELL:
            rows.append(row)
    return rows
