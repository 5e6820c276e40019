"""Judges the jobs of `attribution.pipelines`. Their findings have the usual ids, and savings that need no replay."""

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.findings.pipelines import event_loops, loaders, queues
from diagnose.analyzers.findings.pipelines.severity import graded


def find_in_pipelines(view: View) -> list[Finding]:
    return graded(view, [*loaders.find(view), *queues.find(view), *event_loops.find(view)])
