"""joblib, and so scikit-learn's `n_jobs`."""

from diagnose.analyzers.engines.calls import Layout, Method, Starter
from diagnose.analyzers.engines.profile import Api, Profile
from diagnose.analyzers.engines.profiles import _stdlib
from diagnose.analyzers.source import Call

_THREADS = 'Parallel(n_jobs={}, prefer="threads")'
_AS_THEY_COME = 'for result in Parallel(n_jobs=-1, return_as="generator")(calls): ...'
_PROCESSES = 'Parallel(n_jobs={}, prefer="processes")'
_OF_SCIKIT_LEARN = (
    *("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "RFECV", "SequentialFeatureSelector"),
    *("cross_val_score", "cross_validate", "cross_val_predict", "learning_curve", "permutation_importance"),
    *("RandomForestClassifier", "RandomForestRegressor", "ExtraTreesClassifier", "ExtraTreesRegressor"),
    *("BaggingClassifier", "BaggingRegressor", "OneVsRestClassifier", "MultiOutputRegressor"),
)


def _respell(call: Call, layout: Layout) -> list[str]:
    if call.node.args:
        return [call.with_keyword("n_jobs", layout.lanes, position=0)] if not call.node.keywords else []
    keywords: dict[str, object] = {"n_jobs": layout.lanes}
    if layout.threads and not call.argument("backend"):
        keywords["prefer"] = '"threads"'
    if not layout.threads:
        keywords.update(prefer=None, backend=None, require=None)
    return [call.with_keywords(keywords)]


PROFILE = Profile(
    name="joblib",
    packages=("joblib", "cloudpickle"),
    call_s=0.01,
    has_callbacks=False,
    inline_runners=("_get_sequential_output",),
    can_use_cores=dict.fromkeys(_OF_SCIKIT_LEARN, ("n_jobs", -1)),
    apis={
        "Parallel": Api(
            {"stream-results": _AS_THEY_COME, "batch": "Parallel(n_jobs=-1, batch_size={value})"},
            methods={"delayed": Method(wraps=True)},
        )
    },
    starters={
        "Parallel": Starter(
            respell=_respell,
            map="Parallel(n_jobs=-1)(delayed({function})(item) for item in {items})",
            batch="batch_size",
            all_cores=("n_jobs", -1),
        )
    },
    code={
        **_stdlib.CODE,
        "send-once": _THREADS.format(-1),
        "submit-together": "results = Parallel(n_jobs=-1)(delayed(f)(item) for item in items)",
        "use-processes": _PROCESSES.format("{value}"),
        "more-threads": _THREADS.format("{value}"),
    },
    phrases={
        **_stdlib.PHRASES,
        "send-once": "Load it inside the task and cache it there, keep it in a NumPy array (joblib shares those), "
        "or use threads.",
        "send-array-once": 'joblib shares only arrays over 1 MB. Lower that with `Parallel(..., max_nbytes="10K")`.',
    },
    spell_layout=_stdlib.pool_layout(_THREADS, _PROCESSES),
    heading="joblib, scikit-learn",
    order=2,
    usual_fixes={
        "starvation": "Pass file names or indexes to `delayed`, and load inside the function.",
        "communication-overhead": 'Keep large data in NumPy arrays, which joblib shares, or use `prefer="threads"`.',
        "iteration-cap-hit": "Scale the features (`StandardScaler`), or choose another solver.",
        "straggler": "Sort the inputs by falling cost, and set `batch_size=1`.",
        "scheduler-overhead": "Set `batch_size=`.",
        "gil-contention": 'Drop `prefer="threads"` or `backend="threading"`.',
        "oversubscription": "Set `n_jobs` at the outer level only.",
        "startup-overhead": "Reuse one `with Parallel(...) as parallel:`.",
        "io-bound": '`Parallel(n_jobs=32, prefer="threads")`.',
    },
)
