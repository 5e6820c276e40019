"""Whatever `load` accepts can be analyzed, and reported in every format."""

import copy
from collections import defaultdict

import msgspec
from hypothesis import assume, given
from hypothesis import strategies as st

from diagnose.errors import DiagnoseError
from diagnose.recording.model import Run
from diagnose.recording.storage.validation import validate
from tests.support.seeded import seeded
from tests.support.spooled import report_in_every_format

_ODD = {
    bool: [True, False],
    int: [0, 1, -1, 1000, 2**62, None],
    float: [0.0, 1e-300, 1e-9, 1.0, -1.0, 1e5, 1e18, 1e300, float("nan"), float("inf"), None],
    str: ["", "\0[/x]<\udcff\n", None],
    bytes: [b"", b"\0\0\x80\xbf" * 3, b"\0\0\0\x6f" * 3],
    list: [[]],
    dict: [{}, None],
}


def slots_by_kind(value, kind=(), found=None):
    """Each place in a recording, grouped so that a field with many instances is no likelier than a rare one."""
    found = defaultdict(list) if found is None else found
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        inner = (*kind, key if isinstance(key, str) and key.isidentifier() else "*")
        found[inner].append((value, key))
        slots_by_kind(item, inner, found)
    return found


def spoil(run, random):
    """`run` with a few fields, or all instances of them, set to odd values of their type."""
    plain = msgspec.to_builtins(run, builtin_types=[bytes])
    kinds = slots_by_kind(plain)
    for _ in range(random.randint(1, 4)):
        slots = kinds[random.choice(sorted(kinds))]
        slots = slots if random.random() < 0.5 else [random.choice(slots)]
        before = [holder[key] for holder, key in slots]
        odd = random.choice(_ODD.get(type(before[0]), [None]))
        for holder, key in slots:
            holder[key] = copy.copy(odd)
        try:
            validate(msgspec.convert(plain, Run))
        except (ValueError, msgspec.ValidationError):
            for (holder, key), value in zip(slots, before, strict=True):
                holder[key] = value
    return msgspec.convert(plain, Run)


@seeded(60)
@given(st.randoms(use_true_random=True))
def test_odd_values_crash_no_analyzer_or_report(spooled, random):
    try:
        run = spooled.saved_and_loaded(spoil(spooled.assemble({}), random))
    except DiagnoseError:
        assume(False)
    report_in_every_format(run)
