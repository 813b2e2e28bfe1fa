"""Decides recorded actions again under another gate, with the code that enforces it.

evidence    what the new gate would have been told, as far as it was recorded
replay      one decision, through policy and the state machine
tally       what all of them add up to
thresholds  a gate with some of its lines moved
"""
