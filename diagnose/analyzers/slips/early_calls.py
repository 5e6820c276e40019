"""What to say of a function that is called where it should be handed over."""

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.words import seconds


def called_too_early(view: View) -> Slip | None:
    early = view.early_call
    if not early or not (early.mostly_waits or view.cores > 1):
        return None
    function, taker = early.call.callee, early.handing_over.name
    evidence = (
        f"The parentheses after `{function}` call it at once, in the main process, and `{taker}` gets only its result. "
        f"So the calls ran one after another, for {seconds(float(early.held.sum()))}."
    )
    advice = f"Give `{taker}` the function and its arguments apart:\n{early.corrected}"
    remedy = Remedy("pass-function", "driver-work", early.place)
    lost = early.held * (1 - 1 / max(view.cores, 2))
    return Slip(lost, remedy, "A function is called instead of being handed over", [evidence], advice)
