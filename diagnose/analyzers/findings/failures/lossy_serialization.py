"""An object arrives in another process as another class, or without its attributes."""

from msgspec.structs import replace

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding, Severity
from diagnose.analyzers.engines import advise, profile_of
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.remedy import Remedy
from diagnose.recording.loops import Loss

ENTRY = Entry(
    id="lossy-serialization",
    order=17,
    gist="an object arrives as another class, or without its attributes",
    meaning="A subclass of an array can lose its class or attributes on the way to another process. Code that relies "
    "on them then computes something else, without an error.",
    recognised="The class and the attributes of what is sent are compared with what its serializer keeps.",
    kind="wrong-result",
    precedence=1,
    needs=("probe",),
)

_MAX_FINDINGS, _MOST_NAMES = 3, 4  # More would only repeat the point.
_PICKLE_ARRAY = """def __reduce__(self):
    make, args, state = super().__reduce__()
    return make, args, (state, self.__dict__)
def __setstate__(self, state):
    super().__setstate__(state[0])
    self.__dict__.update(state[1])"""


def find(view: View) -> list[Finding]:
    by_type: dict[str, Loss] = {}
    for loss in sorted(view.run.loops.losses, key=lambda each: each.time):
        loss = _without_bookkeeping(loss)
        if loss.attributes or loss.arrives_as != loss.sent_type:
            by_type.setdefault(loss.sent_type, loss)
    findings = [_finding(view, loss) for loss in by_type.values()]
    return sorted(findings, key=lambda finding: not finding.is_alarm)[:_MAX_FINDINGS]


def _without_bookkeeping(loss: Loss) -> Loss:
    """pandas leaves `_typ` on each object that it unpickles, and sets it again on the next."""
    return replace(loss, attributes=[name for name in loss.attributes if name != "_typ"])


def _finding(view: View, loss: Loss) -> Finding:
    evidence = [arrival(loss), _reason(loss)]
    if loss.task and not loss.place:
        evidence.insert(1, f"It is the result of the task `{loss.task}`.")
    # NumPy's own subclasses hold nothing but the array; and what starts with an underscore is mostly a cache.
    only_private = loss.arrives_as == loss.sent_type and all(name.startswith("_") for name in loss.attributes)
    is_slight = loss.sent_type.startswith("numpy.") or only_private
    remedy, advice = loss_fix(view, loss)
    title = "An object changes on its way to another process"
    severity: Severity = "note" if is_slight else "critical"
    return Finding(ENTRY.id, title, evidence, advice, severity, remedy.place, remedy=remedy)


def arrival(loss: Loss) -> str:
    changes = []
    if loss.arrives_as != loss.sent_type:
        changes.append(f"as a plain `{loss.arrives_as}`")
    if loss.attributes:
        noun = "attributes" if len(loss.attributes) > 1 else "attribute"
        changes.append(f"without its {noun} " + ", ".join(f"`{name}`" for name in loss.attributes[:_MOST_NAMES]))
    return f"A `{loss.sent_type}` arrives in another process {', '.join(changes)}."


def _reason(loss: Loss) -> str:
    if loss.serializer != "pickle":
        name = profile_of(loss.serializer).say("name", "The engine")
        return f"{name} sends every subclass of `{loss.base}` with its serializer for that class, and gives no warning."
    return f"Its class leaves pickling to `{loss.base}`, which knows nothing of that, and gives no warning."


def loss_fix(view: View, loss: Loss) -> tuple[Remedy, str]:
    place = loss.place or view.submit_place(loss.task)
    if loss.serializer != "pickle":
        engine = profile_of(loss.serializer)
        name = engine.say("name", "the engine")
        prose = f"Build the object inside the task that uses it, or have {name} use pickle, which keeps the class."
        if loss.pickle_drops:
            prose += " Its class must also pickle its attributes (`__reduce__`)."
        remedy = Remedy("use-pickle", None, place)
        return remedy, advise(engine, prose, remedy)
    action, otherwise = "pickle-attributes", f"give `{loss.sent_type}` a `__reduce__` that includes `self.__dict__`."
    if loss.base.startswith("pandas."):
        action, otherwise = "list-metadata", f"name them in a subclass:\n_metadata = {loss.attributes}"
    elif loss.base == "numpy.ndarray":
        otherwise = f"add these methods to `{loss.sent_type}`:\n{_PICKLE_ARRAY}"
    remedy = Remedy(action, None, place, setting=loss.sent_type)
    return remedy, f"Pass those values as arguments of their own, or {otherwise}"
