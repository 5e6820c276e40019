"""Questions about the user's code, and how a line would read after a change.

statement = statement_at(run, place)              # None where the source was not recorded
call = statement.call("map", "imap")
call.argument("chunksize", 2)                     # an `ast` node, or None
call.with_keyword("chunksize", 40, position=2)    # 'totals = pool.map(score, rows, chunksize=40)'
"""

from diagnose.analyzers.source.call import Call
from diagnose.analyzers.source.statement import Statement, call_at, parameters, statement_at

__all__ = ["Call", "Statement", "call_at", "parameters", "statement_at"]
