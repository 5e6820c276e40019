"""A Dask cluster."""

from collections.abc import Mapping

from msgspec.structs import replace

from diagnose.analyzers.engines.profile import Api
from diagnose.analyzers.engines.profiles import _dask_calls, dask
from diagnose.analyzers.words import size
from diagnose.recording.model import Scalar

_KEEP_COPIES = "client.amm.stop()   # or Dask drops the copies between tasks"


def _explain_pile_up(facts: Mapping[str, Scalar]) -> tuple[str, str]:
    if facts.get("reason_unseen"):
        return (
            "--read-only cannot see why they stay there. Most often they are pinned, or their data lies there.",
            "Drop `workers=` from the call that submits them, or put their data on every worker.\n"
            "data = client.scatter(value, broadcast=True)",
        )
    if facts.get("resources"):
        resource = str(facts["resources"]).split(",")[0]
        return (
            f"The tasks ask for the resource `{facts['resources']}`, which the idle workers do not have.",
            f'Give every worker that resource, or stop asking for it.\nLocalCluster(resources={{"{resource}": 1}})',
        )
    if facts.get("pinned"):
        return (
            "The tasks are pinned to it with `workers=`.",
            "Drop `workers=`, or make it a preference.\nclient.submit(..., workers=..., allow_other_workers=True)",
        )
    if facts.get("actor"):
        return (
            "The tasks use an actor, which lives on that worker and runs one call at a time.",
            "Make one actor for each worker, and deal the calls out among them. If the calls change no state, submit "
            "them as plain tasks.",
        )
    stealing = " Work stealing, which would move them, is off." if facts.get("stealing") is False else ""
    if facts.get("input") and facts.get("copies_dropped"):
        return (
            f"They all need `{facts['input']}`, and Dask's memory manager has dropped the copies that the job made of "
            f"it, as it does whenever no task needs them.{stealing}",
            f"Stop the memory manager before you make the copies.\n{_KEEP_COPIES}",
        )
    if facts.get("input"):
        amount = facts.get("input_bytes")
        held = f"{size(amount)} " if isinstance(amount, int | float) else ""
        handle = facts.get("input_variable") or "data"
        return (
            f"Dask runs a task where its data is, and they all need `{facts['input']}` "
            f"(a {held}{facts.get('input_type') or 'value'}), which lies on that worker.{stealing}",
            "Put a copy of the data on every worker before you submit the tasks.\n"
            f"{_KEEP_COPIES}\n"
            f"client.replicate({handle})   # or: {handle} = client.scatter(value, broadcast=True)",
        )
    return (
        f"The tasks were assigned to it before the others were free.{stealing}",
        "Wait for all workers before you submit, and leave work stealing on.\n"
        'client.wait_for_workers(n); dask.config.set({"distributed.scheduler.work-stealing": True})',
    )


PROFILE = replace(
    dask.PROFILE,
    name="distributed",
    packages=("distributed", "tornado", "zict"),
    thread_prefixes=("Dask",),
    apis={
        "Client": Api(computes_graph=True, is_remote=True, methods=_dask_calls.CLIENT_METHODS),
        "Cluster": Api(),
    },
    starters=_dask_calls.CLUSTER_STARTERS,
    spell_layout=_dask_calls.spell_cluster,
    spans_hosts=True,
    starts_lanes_lazily=False,
    bundling=None,
    break_even_bytes=100_000,
    item_s=20e-6,
    code={
        **dask.PROFILE.code,
        "send-once": "[shared] = client.scatter([value], broadcast=True)",
        "reuse-workers": "with Client() as client:\n    for items in rounds: client.gather(client.map(f, items))",
        "share": "{handle} = {client}.scatter({value}, broadcast=True)",
        # `scatter` would take a list or a dict apart, and send each item by itself.
        "share-container": "[{handle}] = {client}.scatter([{value}], broadcast=True)",
        "step-aside": "from distributed import worker_client\nwith worker_client() as client:",
        "share-pieces": "{name} = {owner}.scatter({name})",
        "submit-together": "results = dask.compute(*items)   # or: client.gather(client.map(f, items))",
        "read-results": "client.gather(futures)",
        "renew-workers": 'LocalCluster(lifetime="30 minutes", lifetime_stagger="5 minutes", lifetime_restart=True)',
        "scheduler-gc": "import gc; client.run_on_scheduler(lambda: gc.set_threshold(100_000))",
        "faster-network": 'dask worker --interface ib0 ...   # or: SLURMCluster(interface="ib0")',
        "use-processes": "LocalCluster(n_workers={value}, threads_per_worker=1)",
        "more-threads": "LocalCluster(n_workers={workers}, threads_per_worker={threads})",
    },
    phrases={
        **dask.PROFILE.phrases,
        "unheld-memory": "It is not in the tasks' results (Dask calls it unmanaged memory), and none of your variables "
        "was seen to hold it, so a library or its C code probably does.",
        "outside-tasks": "`client.run` and plugins run there, and the worker cannot answer meanwhile. "
        "`client.submit` runs a function as a task.",
        "send-once": "Send it to the cluster once, and pass the handle to the tasks in its place.",
    },
    hook_s=120e-6,
    replicating=("replicate(", "broadcast=True"),
    explain_pile_up=_explain_pile_up,
    usual_fixes={},
)
