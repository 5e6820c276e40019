"""The messages that a piece of advice is about."""

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.recording.model import Payload


def payload_at(view: View, remedy: Remedy) -> Payload | None:
    payloads = [payload for payload in view.run.payloads if payload.place == remedy.place]
    return max(payloads, key=lambda payload: (payload.total_bytes, payload.seconds), default=None)
