"""Lets one definition of each record serve its writer and its reader.

Outside the job a record is a msgspec struct, whose types and bounds are checked as it is read. Inside, where only the
standard library is at hand, it is a plain object with the same fields and the same JSON.
"""

TYPE_CHECKING = False
__all__ = ["Meta", "Row", "Struct", "replace", "to_builtins"]

if TYPE_CHECKING or not __name__.startswith("_diagnose_probe."):
    from msgspec import Meta, Struct, to_builtins
    from msgspec.structs import replace

    class Row(Struct, array_like=True):
        """A record that is made often: it is given all its values by position, and is not changed afterwards."""

else:
    from _operator import attrgetter, itemgetter

    def Meta(**bounds):
        return None

    class Struct:
        _fields = ()
        _as_array = None
        _tag = None

        def __init_subclass__(cls, array_like=False, tag=None, **options_of_the_reader):
            cls._fields += tuple(vars(cls).get("__annotations__", ()))
            cls._tag = tag
            if array_like:
                cls._as_array = attrgetter(*(("_tag",) if tag else ()), *cls._fields)

        def __init__(self, *values, **named):
            vars(self).update(zip(self._fields, values, strict=False), **named)

        def __eq__(self, other):
            return type(other) is type(self) and vars(other) == vars(self)

    class Row(tuple):
        """The JSON encoder needs no help with a tuple."""

        def __init_subclass__(cls):
            for position, field in enumerate(vars(cls)["__annotations__"]):
                setattr(cls, field, property(itemgetter(position)))

        def __new__(cls, *values):
            return tuple.__new__(cls, values)

    def replace(record, **changes):
        return type(record)(**{**vars(record), **changes})

    def to_builtins(record):
        """One level deep, for the JSON encoder. A field that was never set is left to the reader's default."""
        if not isinstance(record, Struct):
            return None
        if record._as_array:
            return record._as_array(record)
        return {"kind": record._tag, **vars(record)} if record._tag else vars(record)
