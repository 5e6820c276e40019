"""Each pattern of slow code: a faulty example with its faster form, and look-alikes that must stay healthy."""

import ast

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.findings.code import slow_code
from diagnose.recording.model import Sample
from tests.support.hot_code import WALL_S, Hot, hot_run
from tests.support.timelines import back_to_back, timeline

APPLY = "pandas/core/series.py:apply pandas/core/algorithms.py:map_array"
BY_ROW = "pandas/core/frame.py:apply pandas/core/apply.py:apply_series_generator"
COMPILE = "re/__init__.py:search re/__init__.py:_compile re/_compiler.py:compile re/_parser.py:parse"
GUESS = "pandas/core/tools/datetimes.py:to_datetime dateutil/parser/_parser.py:_parse"
LOCKED = "multiprocessing/sharedctypes.py"
LOGGED = "logging/__init__.py:debug logging/__init__.py:_log"
EQUALS = "pandas/core/ops/common.py:new_method pandas/core/arraylike.py:__eq__"
PREDICT = "sklearn/ensemble/_forest.py:predict"
DUMP = "json/__init__.py:dump"
COUNTER = "collections/__init__.py"
SPARSE = "scipy/sparse/_compressed.py"
NEW_COLUMN = "hot pandas/core/frame.py:_set_item pandas/core/internals/managers.py:insert"
STATS = "scipy/stats/_distn_infrastructure.py"
CELLS = "numpy/lib/_function_base_impl.py:_vectorize_call_with_signature"
DATES = "pandas/core/tools/datetimes.py"
EACH_DATE = f"{DATES}:_guess_datetime_format_for_array"
LONG = ("list", 9_000)
VECTOR, MATRIX = ("1-d array", None), ("2-d array", None)


def task(*lines, above=""):
    """The line before the last `!`, or else the last line, is the hot one."""
    body = "\n".join(f"    {line}" for line in lines)
    body = body.replace("!", "  # hot") if "!" in body else f"{body}  # hot"
    return f"{above}\ndef work(item, path):\n{body}\n"


def search(kind, length, **how):
    code = task("for word in item:", "    if word in STOP:!", "        continue", "    kept.append(word)  # late")
    return Hot(code, instruction="operator", variables={"STOP": (kind, length)}, **how)


def loading(handed_out):
    code = task("with open(path) as file:", "    model = pickle.load(file)")
    return Hot(f"{code}def main(folder):\n    {handed_out}  # submit\nmain('data')", instruction="call")


def looping(*body, **variables):
    lines = [f"    {line}" for line in body]
    return Hot(task("a = item.copy()", "for i in range(len(a)):", *lines), variables={"a": VECTOR, **variables})


def sorted_queue(length, *more):
    body = ["while todo:", "    todo.sort()!", "    now = todo.pop()", "    todo.append(now + 1)", *more]
    return Hot(task("todo = item", *body), instruction="call", variables={"todo": ("list", length)})


def masking(keys):
    code = task(f"return [path[item == k].sum() for k in range({keys})]")
    return Hot(code, instruction="operator", variables={"item": VECTOR})


def smoothing(window, *more):
    return Hot(task("for i in range(9, 9_000):", f"    out[i] = {window}!", *more), variables={"item": VECTOR})


def querying(table):
    made = f"import sqlite3\ndb = sqlite3.connect('a.db')\nmade = db.execute('create table {table}')"
    body = ["for key in item:", "    rows = db.execute('select sum(v) from sales where shop = ?', (key, made))"]
    return Hot(task(*body, above=made), instruction="call")


def fitting(*lines):
    return Hot(task(*lines, above="X, y = load()"), "hot sklearn/base.py:fit")


def drawing(line):
    return Hot(task("rng = np.random.default_rng(item)", "for _ in range(9_000):", f"    {line}"), instruction="call")


def tabling(table):
    lines = ["for n in item:", f"    frames.append(pd.DataFrame({table}))!", "return pd.concat(frames)"]
    return Hot(task(*lines), "hot pandas/core/frame.py:__init__")


def flagging(library):
    return Hot(task("for n in item:", "    if path.is_set():!", "        return"), f"hot {library}:is_set")


def calling(line, frames, above=""):
    return Hot(task("for value in item:", f"    {line}", above=above), f"hot {frames}", "call")


def searching(key):
    search = f"GridSearchCV(steps, {{'{key}': {list(range(30))}}}).fit(item)"
    code = task("steps = make_pipeline(PCA(9), Ridge())", search)
    return Hot(code, "hot sklearn/pipeline.py:_fit_transform_one sklearn/decomposition/_pca.py:fit", "call")


def compiling(indent):
    kernel = ["@numba.njit", "def walk(n):", "    return n * path" if indent else "    return n"]
    code = task(*kernel, "return walk(item)") if indent else task("return walk(item)", above="\n".join(kernel))
    return Hot(code, "hot numba/core/dispatcher.py:_compile_for_args")


CHECK_SCHEMA = "jsonschema/validators.py:validate jsonschema/validators.py:check_schema"
NPZ = "numpy/lib/_npyio_impl.py:__getitem__"
DIJKSTRA = "networkx/algorithms/weighted.py:_dijkstra_multisource"
SUBS = "sympy/core/basic.py:subs sympy/core/basic.py:_subs"
EINSUM = "numpy/_core/einsumfunc.py:einsum"
FILTER = "scipy/ndimage/_filters.py:generic_filter"
FROM_CRS = "pyproj/transformer.py:from_crs"
ELEMENTS = "polars/series/series.py:map_elements"
INTEGERS = ("2-d array of integers", None)


def multiplying(kind, instruction="operator"):
    return Hot(task("paths = item @ item.T"), instruction=instruction, variables={"item": kind})


def measuring(*more, instruction="bytecode"):
    loops = ["for a in range(900):", "    for b in range(a):", "        gap = np.linalg.norm(item[a] - item[b])!"]
    return Hot(task(*loops, *(f"        {line}" for line in more)), "hot numpy/linalg/_linalg.py:norm", instruction)


FAULTS = {
    "integer-product": (
        multiplying(INTEGERS),
        "paths = (item.astype(float) @ item.T.astype(float)).astype(item.dtype)",
    ),
    "pair-distances": (measuring(), "gap = distances[a, b]"),
    "function-on-one-line": (
        Hot("def work(text): return yaml.safe_load(text)  # hot", "hot yaml/scanner.py:scan_plain"),
        "return yaml.load(text, Loader=yaml.CSafeLoader)",
    ),
    "npz": (calling("out = path['x'][value].sum()", NPZ), "out = path_x[value].sum()"),
    "shortest-paths": (
        calling("out = nx.dijkstra_path_length(G, path, value, weight='w')", DIJKSTRA),
        "out = from_source[value]",
    ),
    "pipeline": (searching("ridge__alpha"), 'steps = make_pipeline(PCA(9), Ridge(), memory="pipeline_cache")'),
    "transformer": (calling("t = Transformer.from_crs(4326, 25832)", FROM_CRS), "t = built_once()"),
    "stop-words": (
        calling("stop = stopwords.words('english')", "nltk/wordlist.py:words"),
        "stop = built_once()",
    ),
    "schema": (calling("validate(value, SCHEMA)", CHECK_SCHEMA, "SCHEMA = {}"), "validator.validate(value)"),
    "subs": (calling("path += float(F.subs({x: value, y: 2}))", SUBS), "path += formula(value, 2)"),
    "subs-evalf": (calling("out = F.subs(x, value).evalf()", SUBS), "out = formula(value)"),
    "yaml": (
        calling("doc = yaml.safe_load(value)", "yaml/__init__.py:safe_load yaml/scanner.py:scan_plain"),
        "doc = yaml.load(value, Loader=yaml.CSafeLoader)",
    ),
    "einsum": (
        calling("out = np.einsum('ij,jk,kl->il', value, b, c)", EINSUM),
        "out = np.einsum('ij,jk,kl->il', value, b, c, optimize=True)",
    ),
    "generic-filter": (
        calling("out = ndi.generic_filter(value, np.max, size=3)", FILTER),
        "out = ndi.maximum_filter(value, size=3)",
    ),
    "map-elements": (
        calling("out = pl.col('v').map_elements(lambda v: v * 2 + 1).alias('w')", ELEMENTS),
        "out = (pl.col('v') * 2 + 1).alias('w')",
    ),
    "single-draws": (drawing("x, y = rng.uniform(-1, 1), rng.uniform(-1, 1)"), "x, y = next(draws), next(draws)"),
    "new-generator": (drawing("x += np.random.default_rng().normal()"), "x += rng_2.normal()"),
    "table-for-each-row": (tabling("{'n': [n], 'p': [path]}"), "frames.append({'n': n, 'p': path})"),
    "shared-flag": (flagging("multiprocessing/synchronize.py"), "if passes % 1000 == 0 and path.is_set():"),
    "date-by-date": (
        Hot(task("out = [pd.to_datetime(text, dayfirst=True) for text in item]"), f"hot {EACH_DATE}"),
        "dates = pd.to_datetime(list(item), dayfirst=True)",
    ),
    "cell-by-cell": (
        Hot(task("out = xr.apply_ufunc(slope, item, vectorize=True)"), f"hot {CELLS}"),
        "out = xr.apply_ufunc(slope, item)",
    ),
    "window": (smoothing("np.mean(item[i - 9 : i])"), "out[i] = window_mean[i - 9]"),
    "window-of-an-image": (
        Hot(task("for y, x in path:", "    n += item[y - 1 : y + 2, x : x + 2].max()"), variables={"item": MATRIX}),
        "n += window_max[y - 1, x]",
    ),
    "table-without-index": (
        querying("sales (shop int, v real)"),
        'db.execute("CREATE INDEX IF NOT EXISTS sales_shop ON sales (shop)")',
    ),
    "list": (search("list", 20_000), "if word in STOP_set:"),
    "index": (
        Hot(task("at = NAMES.index(item)"), instruction="call", variables={"NAMES": ("list", 900)}),
        "at = position[item]",
    ),
    "shared-array": (
        Hot(
            task("for i in item:", "    shared[i] = shared[i] + steps[i]"),
            f"hot {LOCKED}:__setitem__",
            variables={"steps": ("list", 9)},
        ),
        "cells[i] = cells[i] + steps[i]",
    ),
    "shared-counter": (
        Hot(task("for n in item:", "    with total.get_lock():", "        total.value += n")),
        "with total.get_lock(): total.value += count  # after the loop",
    ),
    "table-filter": (
        Hot(task("top = SALES[SALES.shop == item].price.max()", above="SALES = load()"), f"hot {EQUALS}"),
        "top = groups.get_group(item).price.max()",
    ),
    "list-plus": (Hot(task("for k in item:", "    rows = rows + [k]"), instruction="operator"), "rows.append(k)"),
    "concat": (
        Hot(task("for part in item:", "    out = pd.concat([out, part], axis=0)"), "hot pandas/concat.py:concat"),
        "out = pd.concat(parts, axis=0)",
    ),
    "np-append": (
        Hot(task("for x in item:", "    out = np.append(out, x)"), "hot numpy/lib.py:append"),
        "out = np.concatenate(parts, axis=None)",
    ),
    "enlarged": (
        Hot(task("table.loc[len(table)] = item"), "hot pandas/core/indexing.py:_setitem_with_indexer_missing"),
        "rows.append(item)",
    ),
    "sum-of-lists": (
        Hot(task("flat = sum(item, [])"), instruction="call"),
        "flat = list(itertools.chain.from_iterable(item))",
    ),
    "sum-of-counters": (
        Hot(task("return sum(item, Counter())"), f"hot {COUNTER}:__add__"),
        "for part in item: merged.update(part)",
    ),
    "counter-plus": (
        Hot(task("for part in item:", "    total += part"), f"hot {COUNTER}:__iadd__ {COUNTER}:_keep_positive"),
        "total.update(part)",
    ),
    "pop-front": (
        Hot(task("first = item.pop(0)"), instruction="call", variables={"item": ("list", 90_000)}),
        "first = item.popleft()",
    ),
    "regex": (
        Hot(task("for rule in RULES:", "    found = re.search(rule, item, re.I)"), f"hot {COMPILE}"),
        "found = compiled(rule, re.I).search(item)",
    ),
    "dates": (
        Hot(task("day = pd.to_datetime(item.day)"), f"hot {GUESS}"),
        'day = pd.to_datetime(item.day, format="%d %b %Y %H:%M")',
    ),
    "iso-dates": (
        Hot(task('day = datetime.strptime(item, "%Y-%m-%d")'), "hot _strptime.py:_strptime"),
        "day = datetime.fromisoformat(item)",
    ),
    "deepcopy": (
        Hot(task("board = copy.deepcopy(item)"), "hot copy.py:deepcopy copy.py:_deepcopy_list"),
        "board = copy.copy(item)",
    ),
    "load-partial": (loading("pool.map(partial(work, path=folder + '/m'), range(9))"), "model = loaded(path)"),
    "load-delayed": (loading("[delayed(work)(n, folder) for n in range(9)]"), "model = loaded(path)"),
    "load-starmap": (loading("path = 'm'; pool.starmap(work, [(n, path) for n in ns])"), "model = loaded(path)"),
    "load-method": (
        Hot(
            "class Tagger:\n def load(self):\n  self.words = np.load(self.path)  # hot\nTagger('m')  # made",
            instruction="call",
        ),
        "self.words = loaded(self.path)",
    ),
    "connect": (Hot(task("db = psycopg2.connect(DSN)"), instruction="call"), "db = connection()"),
    "request": (
        Hot(task("page = requests.get(item)"), "hot requests/api.py:get urllib3/connection.py:connect"),
        "page = session.get(item)",
    ),
    "apply": (
        Hot(task("litres = 2 * item.depth.apply(lambda d: math.sqrt(d) + 1)"), f"hot {APPLY}"),
        "litres = 2 * (np.sqrt(item.depth) + 1)",
    ),
    "apply-rows": (
        Hot(
            task("fees = item.apply(fee, axis=1)", above="def fee(r):\n if r.n > 4:\n  return 0\n return r['p']"),
            f"hot {BY_ROW}",
        ),
        "fees = np.where(item['n'] > 4, 0, item['p'])",
    ),
    "apply-rows-of-any-function": (
        Hot(task("tags = item.apply(lambda r: tag(r.text), axis=1)"), f"hot {BY_ROW}"),
        "tags = [(lambda r: tag(r.text))(row) for row in item.itertuples()]",
    ),
    "lazy-apply": (
        Hot("def tip(x):\n    return abs(x)  # f\ntips = fares.apply(tip)  # hot", f"{APPLY} f"),
        "tips = fares.map_partitions(lambda part: pd.Series(np.abs(part), index=part.index))",
    ),
    "iterrows": (
        Hot(task("for _, row in item.iterrows():!", "    use(row)"), "hot pandas/core/frame.py:iterrows"),
        "for row in item.itertuples():  # a column is row.column_name",
    ),
    "lazy-iterrows": (
        Hot(
            task("for _, row in item.iterrows():!", "    use(row)"),
            "hot dask/frame.py:iterrows pandas/frame.py:iterrows",
        ),
        "for row in item.itertuples():  # a column is row.column_name",
    ),
    "sparse-cells": (
        Hot(task("for i, j in item:", "    path[i, j] += 1"), f"hot {SPARSE}:__setitem__ {SPARSE}:_insert_many"),
        "path = path.tolil()  # before the loop",
    ),
    "new-columns": (
        Hot(task("for name in path:", "    item[f'{name}_lag'] = item[name].shift()"), NEW_COLUMN),
        "columns[f'{name}_lag'] = item[name].shift()",
    ),
    "new-columns-in-pairs": (
        Hot(task("for k in path:", "    item[f'a{k}'] = item['x'] * k!", "    item[f'b{k}'] = k"), NEW_COLUMN),
        "item = pd.concat([item, pd.DataFrame(columns, index=item.index)], axis=1)",
    ),
    "lists-that-are-all-asked": (
        Hot(
            task("return sum(item in d for d in DOCS)", above="DOCS = load()"),
            instruction="operator",
            variables={"d": LONG},
        ),
        "as_sets = [set(d) for d in DOCS]  # once, where `DOCS` is made",
    ),
    "filter-for-each-key": (
        Hot(task("for k in range(800):", "    mine = [e for e in item if e.user == k]"), variables={"item": LONG}),
        "mine = [e for e in by_key.get(k, []) if e.user == k]",
    ),
    "mask-for-each-key": (masking(3000), "return [path[rows.get(k, [])].sum() for k in range(3000)]"),
    "sum-so-far": (
        Hot(task("return [sum(item[:i]) for i in path]"), instruction="call", variables={"item": LONG}),
        "return [so_far[i] for i in path]",
    ),
    "rest": (Hot(task("while item:", "    item = item[100:]"), instruction="operator"), "position += 100"),
    "bytes": (
        Hot(task("data = b''", "for part in item:", "    data += part"), instruction="operator"),
        "data = bytearray(b'')",
    ),
    "distribution": (
        Hot(task("return [norm.cdf(z, loc=1) for z in item]"), f"hot {STATS}:cdf numpy/lib.py:broadcast_arrays"),
        "results = norm.cdf(values, loc=1)",
    ),
    "draws": (
        Hot(task("for _ in item:", "    at += np.random.choice([-1, 1])"), instruction="call"),
        "at += next(draws)",
    ),
    "skipped-rows": (
        Hot(task("rows = pd.read_csv('a.csv', skiprows=item * 500, nrows=500)"), "hot pandas/io.py:_make_engine"),
        "parts = pd.read_csv('a.csv', chunksize=500)",
    ),
    "unused-message": (
        Hot(task("log.debug(f'at {item}: 5%')"), "hot numpy/arrayprint.py:array2string numpy/arrayprint.py:_format"),
        "log.debug('at %s: 5%%', item)",
    ),
    "same-matrix": (
        Hot(
            task("for _ in range(99):", "    item = spsolve(path, item)"), "hot scipy/sparse/linalg/linsolve.py:spsolve"
        ),
        "item = factors.solve(item)",
    ),
    "listed-folder": (
        Hot(task("return item not in os.listdir('done')"), instruction="call"),
        "return not os.path.exists(os.path.join('done', item))",
    ),
    "archive": (
        Hot(task("with ZipFile('a.zip') as files:!", "    use(files, item)"), "hot zipfile.py:_RealGetContents"),
        "    return ZipFile('a.zip')",
    ),
    "iloc": (
        Hot(task("for i in range(len(item)):", "    use(item.iloc[i])"), "hot pandas/core/indexing.py:__getitem__"),
        "for row in item.itertuples():  # a column is row.column_name",
    ),
    "elements": (looping("out[i] = math.exp(a[i]) * 2", out=VECTOR), "out[:] = np.exp(a) * 2"),
    "count": (looping("if a[i] > 1:", "    hits += 1"), "hits += np.sum(np.where(a > 1, 1, 0))"),
    "comprehension": (
        Hot(task("total = sum(x * x for x in item)"), variables={"item": VECTOR}),
        "total = np.sum(item * item)",
    ),
    "builtin-sum": (Hot(task("top = max(item)"), instruction="call", variables={"item": VECTOR}), "top = np.max(item)"),
    "vectorize": (
        Hot(task("out = np.vectorize(lambda x: max(x, 0))(item)"), "hot numpy/lib.py:_vectorize_call"),
        "out = np.maximum(item, 0)",
    ),
    "along-axis": (
        Hot(task("out = np.apply_along_axis(np.median, 1, item)"), "hot numpy/lib.py:apply_along_axis"),
        "out = np.median(item, axis=1)",
    ),
    "per-group": (
        Hot(task("out = item.groupby('k').v.apply(lambda g: g.sum())"), "hot pandas/core/groupby.py:apply"),
        "out = item.groupby('k').v.sum()",
    ),
    "first-of-argsort": (
        Hot(task("at = np.argsort(item)[0]"), "hot numpy/fromnumeric.py:argsort", variables={"item": VECTOR}),
        "at = item.argmin()",
    ),
    "one-row": (
        Hot(task("for row in item:", "    out.append(model.predict([row]))"), f"hot {PREDICT}"),
        "results = model.predict(rows)",
    ),
    "copy-of-a-shared-array": (
        Hot(task("data = np.array(SHARED[:])"), f"hot {LOCKED}:__getitem__"),
        "data = np.ctypeslib.as_array(SHARED.get_obj())",
    ),
    "listed-keys": (
        Hot(task("for k in item:", "    if k not in list(path.keys()):!", "        path[k] = 1")),
        "if k not in path:",
    ),
    "last-of-sorted": (Hot(task("top = sorted(item)[-1]"), instruction="call"), "top = max(item)"),
    "first-of-reversed": (Hot(task("top = sorted(item, reverse=True)[0]"), instruction="call"), "top = max(item)"),
    "sorted-queue": (sorted_queue(9_000), "import heapq"),
}

SOUND = {
    "float-product": multiplying(MATRIX),
    "small-integer-product": multiplying(INTEGERS, "bytecode"),
    "points-that-move": measuring("item[a] += gap"),
    "first-near-pair": measuring("if gap < 1: return a"),
    "distances-of-long-vectors": measuring(instruction="call"),
    "another-transformer-each-time": calling("t = Transformer.from_crs(value, 25832)", FROM_CRS),
    "another-archive-each-time": calling("out = value['x'].sum()", NPZ),
    "another-source-each-time": calling("out = nx.dijkstra_path_length(G, value[0], value[1])", DIJKSTRA),
    "search-of-an-early-step": searching("pca__whiten"),
    "another-schema-each-time": calling("validate(path, value)", CHECK_SCHEMA),
    "subs-that-stays-a-formula": calling("out = simplify(F.subs(x, value))", SUBS),
    "subs-to-fifty-digits": calling("out = F.subs(x, value).evalf(50)", SUBS),
    "compiled-yaml": calling("doc = yaml.load(value, yaml.CSafeLoader)", "yaml/constructor.py:construct_object"),
    "quadratic-form": calling("out = np.einsum('ni,ij,nj->n', value, b, value)", EINSUM),
    "own-filter": calling("out = ndi.generic_filter(value, entropy, size=3)", FILTER),
    "map-elements-with-a-call": calling("out = pl.col('v').map_elements(lambda v: parse(v))", ELEMENTS),
    "draws-with-a-size": drawing("x = rng.normal(0, 1, 500)"),
    "draw-around-the-last": drawing("x = rng.normal(x, 1)"),
    "draw-of-pythons": drawing("x = random.uniform(0, 1)"),
    "table-for-each-batch": tabling("{'n': n, 'p': [path]}"),
    "flag-of-threads": flagging("threading.py"),
    "dates-of-whole-columns": Hot(task("out = [pd.to_datetime(c) for c in item]"), f"hot {DATES}:array_strptime"),
    "cells-of-real-work": Hot(task("out = xr.apply_ufunc(fit, item, vectorize=True)"), f"hot {CELLS} scipy/a.py:fit"),
    "window-that-grows": smoothing("item[0:i].mean()"),
    "large-window": smoothing("item[i : i + 5_000].mean()"),
    "window-over-what-the-loop-writes": smoothing("item[i - 9 : i].mean()", "    item[i] = out[i]"),
    "table-with-a-key": querying("sales (shop int primary key, v real)"),
    "table-of-another-program": querying("other (shop int)"),
    "fit-to-the-item": fitting("model = Forest().fit(item, y)!", "return model.predict(path)"),
    "fit-with-the-tasks-setting": fitting("model = Forest(seed=item).fit(X, y)!", "return model.predict(path)"),
    "fits-of-an-ensemble": fitting("model = Forest().fit(X, y)!", "return model.predict(X)"),
    "counter-pieces": Hot(task("for part in item:", "    total += part"), f"hot {COUNTER}:__iadd__"),
    "shared-slice": Hot(task("shared[:] = item"), f"hot {LOCKED}:__setitem__"),
    "log-for-each-task": Hot(task("log.debug(item)"), f"hot {LOGGED}"),
    "counter-that-is-read": Hot(
        task("while total.value < 9:", "    with total.get_lock():", "        total.value += 1")
    ),
    "filter-of-each-table": Hot(task("rows = item[item.shop == path]"), f"hot {EQUALS}"),
    "filter-of-a-changing-table": Hot(
        task("for k in item:", "    rows = T[T.shop == k]!", "    T.loc[k, 'shop'] = 0"), f"hot {EQUALS}"
    ),
    "a-file-for-each-pass": Hot(task("for k in item:", "    with open(k, 'a') as file:!", "        file.write(path)")),
    "counter-after-an-operator": Hot(
        task("for n in item:", "    v = 7**n", "    with total.get_lock():!", "        total.value += 1"),
        is_exact=False,
    ),
    "array-after-an-operator": Hot(
        task("for n in item:", "    shared[n] = 7**n"), f"hot {LOCKED}:__setitem__", is_exact=False
    ),
    "append-after-an-operator": Hot(
        task("for n in item:", "    v = 7**n", "    with open(path, 'a') as file:!", "        file.write(v)"),
        is_exact=False,
    ),
    "all-rows": Hot(task("out = model.predict(item)"), f"hot {PREDICT}"),
    "forecast-from-the-last-one": Hot(
        task("for day in item:", "    next = model.predict([window[-7:]])!", "    window.append(next)"),
        f"hot {PREDICT}",
    ),
    "one-row-of-a-heavy-model": Hot(task("out = model.predict([item])"), f"hot {PREDICT} torch/linear.py:forward"),
    "listed-values-that-change": Hot(
        task("for k in item:", "    if k not in list(path.values()):!", "        path[k] = k")
    ),
    "few-large-groups": Hot(
        task("out = item.groupby('k').v.apply(lambda g: g.median())"), "hot pandas/core/groupby.py:apply", "call"
    ),
    "checkpoint-now-and-then": Hot(
        task("for n in item:", "    done.append(n)", "    if n % 100 == 0:", "        json.dump(done, path)"),
        f"hot {DUMP}",
    ),
    "batch-that-is-emptied": Hot(
        task("for n in item:", "    done.extend(n)", "    json.dump(done, path)!", "    done.clear()"), f"hot {DUMP}"
    ),
    "sparse-cells-that-exist": Hot(task("for i, j in item:", "    path[i, j] += 1"), f"hot {SPARSE}:__setitem__"),
    "column-from-the-one-before": Hot(task("for k in path:", "    item[f'a{k}'] = item[f'a{k - 1}'] * 2"), NEW_COLUMN),
    "column-from-all-so-far": Hot(task("for k in path:", "    item[k] = item.sum(axis=1)"), NEW_COLUMN),
    "column-that-is-changed": Hot(task("for k in path:", "    item[k] = 0!", "    item[k] += 1"), NEW_COLUMN),
    "columns-that-exist": Hot(task("for k in path:", "    item[k] = 0"), "hot pandas/core/frame.py:_set_item"),
    "gzip-with-a-level": Hot(task("return gzip.compress(item, 9)"), "hot gzip.py:compress"),
    "gzip-that-reads": Hot(task("with gzip.open(item) as file:", "    use(file.read())"), "hot gzip.py:read"),
    "index-in-a-list-that-changes": Hot(
        task("for _ in path:", "    at = item.index(max(item))!", "    item[at] /= 2"),
        instruction="call",
        variables={"item": LONG},
    ),
    "lists-that-are-asked-once": Hot(
        task("return sum(path in d for d in item)"), instruction="operator", variables={"d": LONG}
    ),
    "filter-by-a-key-that-changes": Hot(
        task("for k in range(800):", "    mine = [e for e in item if e.user == k]!", "    mine[0].user += 1"),
        variables={"item": LONG},
    ),
    "mask-for-a-few-keys": masking(8),
    "sum-of-a-changing-list": Hot(
        task("for i in path:", "    item[i] = sum(item[:i])"), instruction="call", variables={"item": LONG}
    ),
    "rest-of-an-array": Hot(
        task("while len(item):", "    item = item[9:]"), instruction="operator", variables={"item": VECTOR}
    ),
    "bytes-of-slow-code": Hot(task("data = b''", "for part in item:", "    data += pack(part)"), instruction="call"),
    "distribution-of-arrays": Hot(task("return [norm.cdf(z) for z in item]"), f"hot {STATS}:cdf {STATS}:_cdf"),
    "draws-that-depend-on-the-last": Hot(
        task("for _ in item:", "    at = np.random.choice([0, 1], p=path[at])"), instruction="call"
    ),
    "draws-of-plain-python": Hot(task("for _ in item:", "    at += random.choice([-1, 1])"), "hot random.py:choice"),
    "commit-now-and-then": Hot(
        task("for n in item:", "    db.execute(n)", "    if n % 1000 == 0:", "        db.commit()"), instruction="call"
    ),
    "skipped-header": Hot(task("rows = pd.read_csv(item, skiprows=2, nrows=500)"), "hot pandas/io.py:_make_engine"),
    "printed-results": Hot(task("for row in item:", "    print(row)"), instruction="call"),
    "changing-matrix": Hot(
        task("for _ in range(99):", "    item = spsolve(path, item)!", "    path[0, 0] = item[0]"),
        "hot scipy/sparse/linalg/linsolve.py:spsolve",
    ),
    "own-archive": Hot(task("with ZipFile(item) as files:!", "    use(files)"), "hot zipfile.py:_RealGetContents"),
    "short-queue": sorted_queue(20),
    "queue-that-is-searched": sorted_queue(9_000, "    todo.remove(path)"),
    "median-of-sorted": Hot(task("middle = sorted(item)[len(item) // 2]"), instruction="call"),
    "sorted-by-a-slow-key": Hot(task("best = sorted(item, key=score)[0]"), instruction="call"),
    "sorted-results-of-slow-code": Hot(task("best = sorted(map(score, item))[0]"), instruction="call"),
    "first-row-of-argsort": Hot(
        task("at = np.argsort(item)[0]"), "hot numpy/fromnumeric.py:argsort", variables={"item": MATRIX}
    ),
    "set": search("set", 20_000),
    "short-list": search("list", 12),
    "dict": Hot(task("at = position[item]"), instruction="operator"),
    "append": Hot(task("for k in item:", "    rows.append(k)"), instruction="call"),
    "one-concat": Hot(task("out = pd.concat([out, item])"), "hot pandas/concat.py:concat"),
    "sliding-window": Hot(
        task("for x in item:", "    last = np.append(last, x)!", "    last = last[-9:]"), "hot numpy/lib.py:append"
    ),
    "compiled": Hot(task("for rule in RULES:", "    found = rule.search(item)"), instruction="call"),
    "slow-match": Hot(task("for rule in RULES:", "    found = re.search(rule, item)"), "hot re/__init__.py:search"),
    "dates-with-format": Hot(
        task("day = pd.to_datetime(item.day, format='%d.%m.%Y')"), "hot pandas/core/tools/datetimes.py:to_datetime"
    ),
    "deepcopy-of-an-array": Hot(task("board = copy.deepcopy(item)"), "hot copy.py:deepcopy", "call"),
    "own-file": loading("pool.starmap(work, [(n, path) for n, path in enumerate(paths)])"),
    "own-file-delayed": loading("[delayed(work)(n, f'{folder}/{n}') for n in range(9)]"),
    "own-database": Hot(task("db = sqlite3.connect(item)"), instruction="call"),
    "session": Hot(task("page = session.get(item)"), "hot requests/sessions.py:get socket.py:readinto"),
    "whole-column": Hot(task("litres = np.sqrt(item.depth)"), instruction="call"),
    "apply-of-real-work": Hot(task("out = item.text.apply(lambda text: translate(text))"), f"hot {APPLY}"),
    "itertuples": Hot(task("for row in item.itertuples():", "    use(row)")),
    "recurrence": looping("a[i] = a[i - 1] / 2 + a[i]"),
    "carried-value": looping("level = level / 2 + a[i]"),
    "random-draws": looping("a[i] = a[i] + random.random()"),
    "rows-of-a-matrix": looping("a[i] = np.sqrt(a[i])", a=MATRIX),
    "loop-over-a-list": looping("a[i] = a[i] * 2", a=("list", 9_000)),
    "sum-of-a-list": Hot(task("top = max(item)"), instruction="call", variables={"item": ("list", 9_000)}),
    "along-axis-of-real-work": Hot(task("out = np.apply_along_axis(fit, 1, item)"), "hot numpy/l.py:apply_along_axis"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_pattern_is_the_verdict_and_the_advice_shows_the_faster_form(name):
    hot, faster = FAULTS[name]
    run, places = hot_run(hot)

    diagnosis = analyze(run)

    assert diagnosis.verdict == "slow-code"
    [finding] = diagnosis.findings
    assert faster in finding.advice.splitlines()
    assert 0 <= places["hot"].line - finding.place.line <= 2
    assert 0.8 * WALL_S < finding.saving_s < WALL_S
    last = finding.advice.splitlines()[-1].partition("  #")[0].strip()
    assert ast.parse(f"{last} ..." if last.endswith(":") else last).body


@pytest.mark.parametrize("name", SOUND)
def test_a_busy_line_with_no_faster_form_is_healthy(name):
    diagnosis = analyze(hot_run(SOUND[name])[0])

    assert (diagnosis.verdict, diagnosis.findings) == ("healthy", [])


@pytest.mark.parametrize(
    ("hot", "advice"),
    [
        (Hot(task("for step in item:", "    log.debug(step)"), f"hot {LOGGED}"), "above DEBUG"),
        (
            Hot(task("for n in item:", "    done.append(n)", "    json.dump(done, path)"), f"hot {DUMP}"),
            "below the loop",
        ),
        (Hot(task("for k in item:", "    with open(path, 'a') as file:!", "        file.write(k)")), "in one call"),
        (Hot(task("for n in item:", "    print(n, end='\\r')"), instruction="call"), "every 1,000th pass"),
        (Hot(task("for row in item:", "    db.execute(row)", "    db.commit()"), instruction="call"), "below the loop"),
    ],
)
def test_output_in_each_pass_of_a_tight_loop_is_slow_code(hot, advice):
    run, places = hot_run(hot)

    [finding] = analyze(run).findings

    assert (finding.id, finding.place.line) == ("slow-code", places["hot"].line)
    assert advice in finding.advice


@pytest.mark.parametrize("lines", [["model = Forest(9).fit(X, y)!"], ["model = Forest(9)", "model.fit(X, y)!"]])
def test_a_model_that_every_task_fits_alike_is_fitted_once(lines):
    [finding] = analyze(hot_run(fitting(*lines, "return model.predict(item)"))[0]).findings

    assert (finding.severity, finding.remedy.action) == ("critical", "fit-once")


@pytest.mark.parametrize(
    ("calls", "is_found"),
    [
        ("work(item - 1, path) + work(item, path - 1)", True),
        ("work(item // 2, path) + work(item - item // 2, path)", False),
        ("work(item - 1, path) + work(item - 2, path) + path[item]", False),
        ("work(item - 1, path) + work(item - 2, path) + random()", False),
        ("work(item - 1, path) + 1", False),
    ],
)
def test_a_recursion_that_meets_its_own_arguments_again_gets_a_note(calls, is_found):
    diagnosis = analyze(hot_run(Hot(task(f"return {calls}")))[0])

    assert diagnosis.verdict == "healthy"
    assert ["@functools.cache" in each.advice for each in diagnosis.findings] == [True] * is_found


def test_a_numba_function_that_each_task_defines_is_named_at_its_decorator():
    run, places = hot_run(compiling(indent=True))

    [finding] = analyze(run).findings

    assert finding.advice == "Move `walk` out of `work`, to the top level of the file. Pass `path` to it."
    assert (finding.place.line, run.text_at(finding.place)) == (places["hot"].line - 3, "@numba.njit")


@pytest.mark.parametrize(("generations", "severity"), [(1, "note"), (4, "critical")])
def test_a_numba_function_that_each_new_process_compiles_is_cached(generations, severity):
    life_s = WALL_S / generations
    starts = [life_s * number for number in range(generations)] * 2
    run, _ = hot_run(compiling(indent=False), [[(start, start + life_s)] for start in starts])
    run.hosts[0].cores = 2
    for worker, start in zip(run.workers, starts, strict=True):
        worker.start, worker.end = start, start + life_s
        worker.ledger.totals["queue_wait"] = 0.0
        worker.ledger.buckets.pop("queue_wait", None)

    finding = next(each for each in analyze(run).findings if each.id == "slow-code")

    assert (finding.severity, finding.advice.splitlines()[-1]) == (severity, "@numba.njit(cache=True)")


def test_an_exact_mean_is_a_note_since_the_faster_one_rounds():
    [note] = analyze(hot_run(calling("out = statistics.mean(value)", "statistics.py:mean"))[0]).findings

    assert (note.severity, note.advice.splitlines()[-1]) == ("note", "out = statistics.fmean(value)")


def test_the_level_of_gzip_is_a_note_since_a_lower_one_makes_a_larger_file():
    hot = Hot(task("with gzip.open(path, 'wt') as file:", "    file.write(item)"), "hot gzip.py:write")

    diagnosis = analyze(hot_run(hot)[0])

    [note] = diagnosis.findings
    assert (diagnosis.verdict, note.severity) == ("healthy", "note")
    assert "with gzip.open(path, 'wt', compresslevel=3) as file:" in note.advice


@pytest.mark.parametrize(("path", "is_found"), [("log.name", True), ("f'{n}.log'", False)])
def test_a_file_that_is_named_in_a_tuple_of_arguments(path, is_found):
    body = "def work(job):\n    path, n = job\n    table = pd.read_csv(path)  # hot\n"
    code = f"{body}pool.map(work, [({path}, n) for n in parts])  # submit"

    findings = analyze(hot_run(Hot(code, "hot pandas/io.py:read_csv"))[0]).findings

    assert [finding.title for finding in findings] == ["The same data is loaded again and again"] * is_found


def test_a_search_that_was_seen_only_on_a_later_line_is_named_with_a_doubt():
    run, places = hot_run(search("list", 20_000, stack="late", is_exact=False))

    [finding] = analyze(run).findings

    assert finding.place.line == places["hot"].line
    assert "may be a neighbour's" in finding.evidence[-1]


@pytest.mark.parametrize(("share", "is_found"), [(0.4, False), (0.9, True)])
def test_the_line_at_which_threads_swap_is_blamed_only_if_it_holds_most_of_their_work(share, is_found):
    marked, _ = hot_run(Hot(task("for n in item:", "    logging.debug(n)"), f"hot {LOGGED}"))
    run = timeline([back_to_back(40, 0.25)] * 4, shares={"compute": 0.25, "gil_wait": 0.25, "lock_wait": 0.5}, cores=2)
    run.frames, run.stacks, run.sources, run.excerpts = marked.frames, marked.stacks, marked.sources, marked.excerpts
    run.revision = marked.revision
    for worker in run.workers:
        worker.is_thread, when = True, worker.ledger.buckets["compute"]
        worker.samples = [Sample(1, "lock_wait", 5.0), Sample(0, "compute", 5.0 * (1 - share))]
        worker.samples += [Sample(1, "compute", 5.0 * share, when, outside_share=1.0)]

    assert bool(list(slow_code.find(View(run)))) == is_found
