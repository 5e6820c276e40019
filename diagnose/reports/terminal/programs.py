"""The external programs that a job ran, by command."""

from diagnose.analyzers import words
from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.reports import text
from diagnose.reports.terminal.lines import CODE_STYLE, Lines

_COMMAND_COLUMN = 9  # Clear of the seconds.


def add_programs(out: Lines, diagnosis: Diagnosis) -> None:
    if not diagnosis.programs:
        return
    out.gap()
    out.add(out.text("Programs that the job ran", "bold"))
    for program in diagnosis.programs:
        facts = [words.counted(program.runs, "run"), f"{words.seconds(program.cpu_s)} of CPU time"]
        if program.place:
            facts.append(f"from {text.place_name(diagnosis.run, program.place)}")
        spent, command = out.text(f"{words.seconds(program.seconds):>7}  "), out.text(program.command, CODE_STYLE)
        out.add(spent, command, out.text(f": {', '.join(facts)}"), hang=_COMMAND_COLUMN)
