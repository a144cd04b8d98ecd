"""People's data: the trials that each person saw, and what they answered."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

from cuewise.generative.designs.notation import NOTHING
from cuewise.generative.trials import Array, Schedule, Trials, stack

MISSED = -1


@dataclass(frozen=True, eq=False, repr=False)
class People:
    """Make one with `load_people`."""

    name: str
    schedules: tuple[Schedule, ...]  # one for each sequence; its `group` is the participant
    responses: Array  # (person, trial): a place in `answers`; MISSED if there was none, and past a sequence's end
    notes: tuple[str, ...] = ()

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(each.group for each in self.schedules)

    @property
    def answers(self) -> tuple[str, ...]:
        """The outcomes, and then "nothing happens", which is an answer only where there is one outcome."""
        return (*self.schedules[0].outcomes, NOTHING[0])

    @cached_property
    def trials(self) -> Trials:
        """Everyone's trials (person, trial, ...), padded to one length."""
        return stack([each.trials for each in self.schedules])

    @property
    def digest(self) -> str:
        """Tells whether two fits were made to the same data."""
        return sha256(b"".join(part.tobytes() for part in (*self.trials, self.responses))).hexdigest()[:16]

    def __str__(self) -> str:
        lengths = [len(each) for each in self.schedules]
        answered = int((self.responses != MISSED).sum())
        who = "1 person" if len(lengths) == 1 else f"{len(lengths):,} people"
        each = f"{min(lengths):,}" + (f" to {max(lengths):,}" if max(lengths) > min(lengths) else "")
        counts = f"{sum(lengths):,} trials ({each} each), {answered:,} responses, {sum(lengths) - answered:,} missed"
        return "\n".join([f"{self.name}: {who}, {counts}.", *self.notes])

    __repr__ = __str__
