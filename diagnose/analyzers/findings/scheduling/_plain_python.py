"""What to add where the work could be shared better, but the threads would only take turns at the GIL."""

from msgspec.structs import replace

from diagnose.analyzers.advice.handout import with_layout
from diagnose.analyzers.attribution.causes.held_gil import is_plain_python
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines.calls import Layout


def add_processes(view: View, finding: Finding) -> None:
    if not finding.remedy or not is_plain_python(view):
        return
    prose, *code = finding.advice.splitlines()
    first = (
        "The tasks run plain Python, which only one thread at a time can do (the rule is called the GIL). So run them "
        'in processes, started below `if __name__ == "__main__":`. That is not enough by itself.'
    )
    change = with_layout(view, Layout(round(view.parallelism), threads=None))
    finding.advice = "\n".join([f"{first} {prose}", *(change[1] if change else []), *code])
    finding.remedy = replace(finding.remedy, saves_s=finding.lost_s)
