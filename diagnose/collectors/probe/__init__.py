"""The only code that runs inside the job.

`loader` puts a private copy of it into interpreters that lack `diagnose`, so it uses relative imports and the standard
library alone. At start it imports almost nothing: that costs time, and could shadow a module of the user's.
"""
