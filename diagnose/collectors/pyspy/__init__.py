"""Looks into processes from outside, with py-spy: where there is no probe, or the probe cannot run or see."""
