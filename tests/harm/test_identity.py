"""Whatever the probe hooks is still what it was."""

import json
import subprocess
import sys

from tests.support.command import diagnose, run_script, write_script
from tests.support.interpreters import everywhere
from tests.support.side_by_side import faults, same_as_bare

# Under the probe it lists all that is hooked; bare, it takes that list. Then it describes each entry.
TABLE = """
    import copy, importlib, inspect, json, pathlib, pickle, resource, sys
    import cloudpickle, joblib

    MODULES = '''
        concurrent.futures.process concurrent.futures.thread dask.multiprocessing distributed distributed.spill
        joblib.externals.loky.backend.popen_loky_posix multiprocessing.managers multiprocessing.pool
        multiprocessing.popen_fork multiprocessing.popen_forkserver multiprocessing.queues scipy.optimize
        scipy.sparse.linalg sklearn.linear_model
    '''
    for name in MODULES.split():
        importlib.import_module(name)

    def names_of(objects):
        wanted = set(map(id, objects))
        for name, module in sorted(sys.modules.items()):
            for attribute, value in list(getattr(module, "__dict__", {}).items()) if name != "__main__" else ():
                if id(value) in wanted and not isinstance(value, type):
                    yield name, attribute
                for method, member in vars(value).items() if isinstance(value, type) else ():
                    if id(getattr(member, "__func__", member) if type(member) is classmethod else member) in wanted:
                        if value.__module__ == name and type(member) is not staticmethod:
                            yield name, attribute, method

    table = pathlib.Path("table.json")
    if hasattr(sys, "_diagnose_probe"):
        patches = sys._diagnose_probe.patches
        builtins = [value for *_, value in patches.replaced if inspect.isbuiltin(value)]
        table.write_text(json.dumps(list(names_of([function for function, *_ in patches.hooked] + builtins))))

    def through(module):
        return lambda function: module.loads(module.dumps(function)) == function

    QUESTIONS = {
        "pickle": through(pickle),
        "cloudpickle": through(cloudpickle),
        "deepcopy": lambda function: copy.deepcopy(function) == function,
        "joblib.hash": joblib.hash,
        "type": lambda function: type(function).__name__,
        "names": lambda function: [function.__module__, function.__qualname__, function.__name__, function.__doc__],
        "arguments": lambda function: inspect.getfullargspec(function)._replace(defaults=0, kwonlydefaults=0)[:5],
        "signature": lambda function: list(inspect.signature(function).parameters),
        **{name: getattr(inspect, name) for name in "isfunction isbuiltin iscoroutinefunction getsourcelines".split()},
        "file": inspect.getsourcefile,
    }

    def ask(question, function):
        try:
            return question(function)
        except Exception as error:
            return type(error).__name__

    answers = {}
    for module, *path in json.loads(table.read_text()):
        function = sys.modules[module]
        for name in path:
            function = getattr(function, name)
        answers[".".join([module, *path])] = {name: ask(question, function) for name, question in QUESTIONS.items()}
    print(json.dumps(answers))
"""


def test_every_hooked_function_answers_as_in_a_bare_run(tmp_path):
    result = run_script(tmp_path, TABLE)
    assert (result.status, faults(result)) == (0, []), result.stderr
    bare = subprocess.run([sys.executable, "job.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    watched, expected = json.loads(result.stdout), json.loads(bare.stdout)

    assert {"os.fork", "multiprocessing.pool.Pool.__init__", "scipy.sparse.linalg.cg"} <= watched.keys()
    # A hook that warnings must step over cannot keep its file's name too.
    hidden = {name for name, answers in watched.items() if answers["file"] != expected[name]["file"]}
    assert not hidden & {"multiprocessing.pool.Pool.__init__", "scipy.sparse.linalg.cg"}
    for name in hidden:
        watched[name]["file"] = expected[name]["file"]
    # joblib hashes a builtin by its `__self__`, which for ours is the hook.
    for name, answers in watched.items():
        if answers["isbuiltin"] and not answers["joblib.hash"].endswith("Error"):
            answers["joblib.hash"] = expected[name]["joblib.hash"]
    assert watched == expected


def test_functions_keep_their_identity_on_their_way_to_a_worker(tmp_path):
    source = """
        import inspect, multiprocessing, pickle
        import cloudpickle
        from multiprocessing.reduction import ForkingPickler
        from scipy.optimize import minimize
        from scipy.sparse.linalg import cg

        def which(function):
            return [function is cg, function is minimize, function is pickle.loads]

        if __name__ == "__main__":
            with multiprocessing.Pool(1) as pool:
                print(pool.map(which, [cg, minimize, ForkingPickler.loads]))
            by_value = cloudpickle.dumps(ForkingPickler.dumps)
            print(b"_diagnose_probe" in by_value, bytes(pickle.loads(by_value)(1)))
            print(inspect.getfullargspec(multiprocessing.pool.Pool.__init__))
    """
    assert "True" in same_as_bare(tmp_path, source).stdout


def test_warnings_blame_the_same_lines(tmp_path):
    source = """
        import os, threading, warnings
        import joblib, numpy as np
        from scipy import optimize
        from scipy.sparse import linalg

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            optimize.minimize(optimize.rosen, [0, 0], method="BFGS", options={"unheard_of": 1})
            linalg.gmres(np.eye(2), np.ones(2), callback=print)
            joblib.Parallel(1, timeout=1)([joblib.delayed(abs)(1)])
            threading.Thread(target=threading.Event().wait, daemon=True).start()
            os.waitpid(os.fork() or os._exit(0), 0)
        print(*[(each.category.__name__, each.filename, each.lineno) for each in caught], sep="\\n")
    """
    assert "job.py" in same_as_bare(tmp_path, source).stdout


@everywhere
def test_tracebacks_have_no_frame_of_the_probe(tmp_path, python):
    source = """
        import multiprocessing, sys, traceback

        for call in (lambda: multiprocessing.Pool(0), lambda: multiprocessing.Pipe()[0].send(lambda: 0)):
            try:
                call()
            except Exception as error:
                # Python 3.10 raises again with the traceback that it has saved.
                frames = traceback.extract_tb(error.__traceback__) if sys.version_info >= (3, 11) else []
                print(type(error).__name__, [(frame.name, frame.lineno) for frame in frames])
    """
    write_script(tmp_path, source)
    bare = subprocess.run([python, "job.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "ValueError" in bare.stdout
    assert diagnose(tmp_path, "run", "--python", python, "job.py").stdout == bare.stdout
