"""A gate as JUnit XML: a test case for each check."""

from collections import Counter
from xml.etree import ElementTree

from diagnose.analyzers.diagnosis import Diagnosis
from diagnose.gate.result import Check, Gate
from diagnose.recording.model import Run
from diagnose.reports.text import file_name, job_name, plain

_ELEMENTS = {"failed": "failure", "undecided": "error"}


def render_junit(diagnosis: Diagnosis, gate: Gate | None = None) -> str:
    run, checks = diagnosis.run, gate.checks if gate else []
    results = Counter(check.result for check in checks)
    totals = {
        "tests": str(len(checks) or 1),
        "failures": str(results["failed"]),
        "errors": str(results["undecided"]),
        "time": f"{run.job.wall_s:.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name="diagnose", skipped=str(int(not checks)))
    seen: Counter[str] = Counter()
    for check in checks:
        # CI systems keep only one of the cases that share a name.
        seen[check.name] += 1
        _add_case(suite, run, check, check.name + (f" ({seen[check.name]})" if seen[check.name] > 1 else ""))
    if not checks:
        message = f"The verdict is {diagnosis.verdict}, but no rule was given. Add one, such as --fail-on any."
        ElementTree.SubElement(_case(suite, run, "gate"), "skipped", message=message)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _case(suite: ElementTree.Element, run: Run, name: str) -> ElementTree.Element:
    return ElementTree.SubElement(suite, "testcase", classname=plain(job_name(run)), name=plain(name), time="0")


def _add_case(suite: ElementTree.Element, run: Run, check: Check, name: str) -> None:
    case = _case(suite, run, name)
    if check.place:
        case.attrib.update(file=plain(file_name(run, check.place.file)), line=str(check.place.line))
    if check.result == "passed":
        ElementTree.SubElement(case, "system-out").text = plain(check.text)
    else:
        element = ElementTree.SubElement(case, _ELEMENTS[check.result], message=plain(check.text), type=check.result)
        element.text = "\n".join(map(plain, check.lines))
