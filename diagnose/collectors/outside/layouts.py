"""Where each 64-bit CPython keeps a thread's frames. The figures are byte offsets, from `offsetof` on its headers."""

from msgspec import Struct
from msgspec.structs import replace


class Layout(Struct, frozen=True, kw_only=True):
    native_id: int | None
    """In `PyThreadState`. Python 3.10 does not keep it."""
    frame_path: tuple[int, ...]
    """The pointers to follow from `PyThreadState` to the innermost frame."""

    caller: int
    """In a frame, as are the next three."""
    code: int
    instruction: int = 56
    owner: int | None
    """Tells the interpreter's own entry frames from the job's."""

    flags: int = 48
    """In a code object, as are the next five."""
    first_line: int = 68
    file: int = 112
    name: int = 120
    line_table: int = 136
    bytecode: int

    ascii_text: int = 40
    """In a string, as is the next."""
    wide_text: int = 56

    calls: frozenset[int]
    """The opcodes that call compiled code, in all their specialized forms."""
    operators: frozenset[int]
    """The opcodes of operators, in the general form that leaves the work to the operands."""


_3_10 = Layout(
    native_id=None,
    frame_path=(24,),
    caller=24,
    code=32,
    instruction=96,
    owner=None,
    flags=36,
    first_line=40,
    file=104,
    name=112,
    line_table=120,
    bytecode=48,
    ascii_text=48,
    wide_text=72,
    calls=frozenset([131, 141, 142, 161]),
    operators=frozenset([16, 17, 19, 20, *range(22, 30), 55, 56, 57, 59, 60, *range(62, 68), *range(75, 80), 107, 118]),
)
_3_11 = Layout(
    native_id=160,
    frame_path=(56, 8),
    caller=48,
    code=32,
    owner=None,
    first_line=72,
    bytecode=184,
    ascii_text=48,
    wide_text=72,
    calls=frozenset([22, 66, 67, 72, 73, 76, 80, 81, 113, 121, 127, 142, 171]),
    operators=frozenset([3, 17, 25, 26, 60, 107, 118, 122, 168]),
)
_3_12 = Layout(
    native_id=144,
    frame_path=(56, 0),
    caller=8,
    code=0,
    owner=70,
    bytecode=192,
    calls=frozenset([29, 34, 38, 39, 40, *range(44, 49), 142, 171]),
    operators=frozenset([25, 26, 60, 107, 118, 122]),
)
_3_13 = replace(
    _3_12,
    native_id=160,
    frame_path=(72,),
    bytecode=200,
    calls=frozenset([53, 54, 57, *range(165, 169), *range(172, 177), 179, 180]),
    operators=frozenset([4, 5, 39, 45, 58, 59]),
)
_3_14 = replace(
    _3_13,
    owner=74,
    bytecode=208,
    calls=frozenset([4, 52, 55, *range(146, 150), 152, *range(156, 161), 163, 164]),
    operators=frozenset([1, 38, 44, 56, 57]),
)
_LAYOUTS = {"3.10": _3_10, "3.11": _3_11, "3.12": _3_12, "3.13": _3_13, "3.14": _3_14}


def layout_of(python: str) -> Layout | None:
    """`python` is a version such as "3.12.1"."""
    return _LAYOUTS.get(python.rpartition(".")[0])
