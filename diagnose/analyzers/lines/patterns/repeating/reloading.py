"""The same file or model, loaded in every task."""

import ast
import re
from collections.abc import Iterator

from diagnose.analyzers.lines.elementwise import body_run_by
from diagnose.analyzers.lines.invariance import is_invariant
from diagnose.analyzers.lines.match import Match, called_name, calls_in, names_in, place_of, saving
from diagnose.analyzers.lines.profile import Profile, Site
from diagnose.analyzers.lines.purity import filled_by
from diagnose.analyzers.source import Call, Statement

_LOADERS = frozenset(
    "load safe_load loadtxt genfromtxt loadmat load_model load_npz load_workbook load_word2vec_format from_pretrained "
    "read_csv read_parquet read_excel read_json read_pickle read_table read_feather read_hdf read_file imread "
    "SentenceTransformer InferenceSession".split()
)
_READS = frozenset("read readlines read_text read_bytes reader DictReader".split())
_WRITES = frozenset("write writelines writerow dump save to_csv to_parquet savetxt run call check_call".split())
_OWN_ATTRIBUTE = re.compile(r"\bself\.(\w+)\b(?!\()")


def find(profile: Profile) -> Iterator[Match]:
    # A loading function of the user's comes before the lines inside it, since it holds more of the time.
    for site in sorted(profile.sites, key=lambda site: -sum(each.sample.seconds for each in site.seen)):
        call = next((call for call in site.statement.calls if _loads(site.statement, call)), None)
        if call is None or not is_invariant(site.statement, call.node) or _reads_something_new(site.statement, call):
            continue
        if site.statement.repeats(call.node) or profile.is_done_in_every_task(site.seen):
            yield _match(profile, site, call)


def _loads(statement: Statement, call: Call) -> bool:
    if not isinstance(statement.node, ast.Assign | ast.AnnAssign | ast.Return):
        return False
    if function := body_run_by(statement, call.node):
        inner = set(map(called_name, calls_in(function)))
        return bool(inner & (_LOADERS | _READS | {"open"})) and not inner & _WRITES and not keeps_result(function)
    inner = set(map(called_name, calls_in(call.node)))
    return call.name in _LOADERS or (bool(inner & _READS) and call.node is statement.node.value)


def keeps_result(function: ast.FunctionDef) -> bool:
    return bool(function.decorator_list) or any(isinstance(node, ast.Global) for node in ast.walk(function))


def _reads_something_new(statement: Statement, call: Call) -> bool:
    """The same words may read the next piece of an open file, or a file that was written meanwhile."""
    this_pass = statement.loops[0].node if statement.loops else statement.function or statement.excerpt.tree
    others = [each for each in calls_in(this_pass) if each not in calls_in(call.node)]
    files = [each for name in names_in(call.node) for each in statement.definitions(name) if each.call("open")]
    is_opened_before = any(each.node not in ast.walk(this_pass) for each in files)
    is_partial = (call.name == "read" and bool(call.node.args)) or any(called_name(each) == "seek" for each in others)
    readers = [call.node, *(opener.node for each in files if (opener := each.call("open")))]
    paths = {ast.dump(path) for each in readers for path in each.args[:1]}
    writers = (each for each in others if called_name(each) in _WRITES | {"open"} and each not in readers)
    is_rewritten = any(ast.dump(node) in paths for each in writers for node in ast.walk(each))
    return is_opened_before or is_partial or is_rewritten


def _match(profile: Profile, site: Site, call: Call) -> Match:
    statement, loading = site.statement, call.text_of(call.node)
    fix = "Load it once in each worker, and keep it. Tasks then share it, so they must not change it."
    code, action = kept_once(statement, call, "loaded"), "load-once"
    if statement.function and statement.target in filled_by(statement.function):
        fix = (
            f"Load it once in each worker, and keep it. `{statement.place.function}` changes `{statement.target}`, so "
            "give it a copy. What lies inside is still shared: copy any such part before you change it."
        )
        code, action = [*code, f"{statement.target} = copy.copy({statement.target})"], "load-once-and-copy"
    return Match(
        action=action,
        title="The same data is loaded again and again",
        place=place_of(statement, call.node),
        why=f"`{loading}` loads the same thing each time that it runs.",
        fix=fix,
        code=code,
        setting=loading,
        gains=saving(_saved_share(profile), site.seen),
    )


def _saved_share(profile: Profile) -> float:
    """Each worker still does it once."""
    view = profile.view
    runs = max(sum(group.items or group.count for group in view.groups), 1)
    return max(1 - len(view.run.workers) / runs, 0.5)


def kept_once(statement: Statement, call: Call, name: str) -> list[str]:
    """The call as a cached function, and its statement with that function in its place."""
    opened = [each for each in statement.enclosing if isinstance(each.node, ast.With)][:1]
    used = {node.id for node in ast.walk(call.node) if isinstance(node, ast.Name)}
    opened = [each for each in opened if each.target in used]
    for each in opened:
        used |= {node.id for call in each.calls for node in ast.walk(call.node) if isinstance(node, ast.Name)}
    given = sorted(each for each in used - {each.target for each in opened} if _is_local(statement, each))
    body = [*(each.text for each in opened), f"{'    ' * len(opened)}return {call.text_of(call.node)}"]
    attributes = sorted(set(_OWN_ATTRIBUTE.findall("\n".join(body))))
    plain = [_OWN_ATTRIBUTE.sub(r"\1", line) for line in body]
    # Each task may get a new object, which would never be found in the cache.
    if attributes and used.isdisjoint(attributes) and not re.search(r"\bself\b", "\n".join(plain)):
        body, given = plain, [*(each for each in given if each != "self"), *(f"self.{each}" for each in attributes)]
    local = ", ".join(each.removeprefix("self.") for each in given)
    # A function of the script itself may be sent by value, and then arrives with an empty cache each time.
    head = ["@functools.cache  # in a module of its own, which the script imports", f"def {name}({local}):"]
    return [*head, *(f"    {line}" for line in body), call.replaced_by(f"{name}({', '.join(given)})")]


def _is_local(statement: Statement, name: str) -> bool:
    function = statement.function
    is_parameter = function is not None and any(each.arg == name for each in function.args.args)
    return is_parameter or any(each.function for each in statement.definitions(name))
