"""What processes would cost a graph that now runs in threads: its scheduler would fetch and resend each result."""

from diagnose.analyzers.attribution.view import View

_BYTES_PER_S = 3e8  # Through two pipes, with pickling on both sides.


def too_much_to_pass(view: View) -> int:
    """The bytes of all results, if to pass them would take longer than the threads wait for the GIL. Else 0."""
    if not view.engine.has_graph or view.engine.spans_hosts:
        return 0
    passed = sum((task.parts[-1].bytes or 0) * task.weight for task in view.own_tasks if task.parts)
    return round(passed) if passed / _BYTES_PER_S > view.losses.seconds("gil") else 0
