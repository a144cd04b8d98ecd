"""Reading a design's effects, and finding the test trials that each claim is about.

A claim takes one of these forms:

    A.C: I > II                     on the test trial A.C, outcome I is chosen more than II
    US: A > B                       the outcome US is expected more on A than on B
    US: A in paired > A in control  `in` names a group or a stage
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from cuewise.generative.designs.effects import Claim, Effect, Side
from cuewise.generative.designs.notation import (
    Amounts,
    free_name,
    masked,
    parse_amounts,
    parse_name,
    quote,
    refuse_repeats,
    split,
    tidy,
    unique,
    write,
)
from cuewise.generative.designs.stages import Stage
from cuewise.generative.errors import InputError, at, unknown
from cuewise.generative.readers.design_keys import Keys, texts_of

FORMS = "write a claim as CUES: OUTCOME > OUTCOME (A.C: I > II) or as OUTCOME: CUES > CUES (US: A > B)"


class _Term(NamedTuple):
    """One of a claim's three parts: cues or an outcome, and the groups or stages named after `in`."""

    text: str
    places: tuple[str, ...]


@dataclass(frozen=True)
class ClaimReader:
    """Reads claims against the test trials of a design."""

    stages: Mapping[str, tuple[Stage, ...]]  # per group
    cues: tuple[str, ...]
    outcomes: tuple[str, ...]

    def read(self, text: str, home: str | None = None) -> Claim:
        """The claim `text`, written in the stage `home`."""
        text = tidy(text)
        head, left, right = _terms(text)
        # A name may be both a cue and an outcome (I often is), so try the claim both ways.
        readings = [[(head, left), (head, right)], [(left, head), (right, head)]]
        readings.sort(key=lambda pairs: -sum(self._is_outcome(outcome) for _, outcome in pairs))
        claims = []
        errors = []
        for pairs in readings:
            try:
                claims.append(Claim(text, *(self._side(cues, outcome, home) for cues, outcome in pairs)))
            except InputError as error:
                errors.append(error)
        if not claims:
            raise errors[0]
        if claims[0].left == claims[0].right:
            raise InputError("its two sides are the same")
        if len(claims) > 1:
            raise InputError(f"{head.text} could be the cue or the outcome; rename one of them")
        return claims[0]

    def _is_outcome(self, term: _Term) -> bool:
        return term.text.strip('"') in self.outcomes

    def _side(self, cues: _Term, outcome: _Term, home: str | None) -> Side:
        name = parse_name(outcome.text)
        if name not in self.outcomes:
            raise unknown("outcome", name, self.outcomes)
        shown = self._cues(cues.text)
        found = list(self._tests(shown))
        for place in cues.places + outcome.places:
            self._check_place(place)
            found = [(group, stage, full) for group, stage, full in found if place in (group, stage.name)]
        if not found:
            tests = unique(write(t.cues) for _, stage in self._all() for t in stage.trials if not t.results)
            wanted = " in ".join([write(shown), *cues.places, *outcome.places])
            raise InputError(f"it matches no test trial (-> ?): {unknown('test trial', wanted, tests)}")
        found = [(group, stage, full) for group, stage, full in found if stage.name == home] or found
        groups = unique(group for group, _, _ in found)
        stages = unique(stage.name for _, stage, _ in found)
        for kind, names in (("groups", groups), ("stages", stages)):
            if len(names) > 1:
                raise InputError(
                    f"{write(shown)} is tested in several {kind} ({', '.join(names)}); "
                    f"say which, as in {write(shown)} in {quote(names[0])}"
                )
        group, stage, full = found[0]
        if name not in stage.possible:
            raise InputError(
                f"outcome {name!r} is not possible in stage {stage.name!r} "
                f"(possible: {', '.join(stage.possible)}); set that stage's outcomes"
            )
        return Side(group, stage.name, full, name)

    def _cues(self, text: str) -> Amounts:
        """The cues that `text` names. Where the trials use shorthand, a claim may too."""
        uses_shorthand = any(trial.shorthand for _, stage in self._all() for trial in stage.trials)
        is_one_cue = re.sub(r"\([^()]*\)$", "", text) in self.cues
        amounts = parse_amounts(text, "cue", shorthand=uses_shorthand and not is_one_cue)
        for name, _ in amounts:
            if name not in self.cues:
                raise unknown("cue", name, self.cues)
        return amounts

    def _all(self) -> Iterator[tuple[str, Stage]]:
        return ((group, stage) for group, stages in self.stages.items() for stage in stages)

    def _tests(self, cues: Amounts) -> Iterator[tuple[str, Stage, Amounts]]:
        """Where `cues` are tested. A claim may leave the context out."""
        for group, stage in self._all():
            for trial in stage.trials:
                full = _canonical(trial.cues + stage.context)
                if not trial.results and _canonical(cues) in (_canonical(trial.cues), full):
                    yield group, stage, full

    def _check_place(self, place: str) -> None:
        stages = unique(stage.name for _, stage in self._all())
        if place in stages and place in self.stages:
            raise InputError(f"{place!r} is both a group and a stage; rename one of them")
        if place not in stages and place not in self.stages:
            raise unknown("group or stage", place, [*self.stages, *stages])


def _canonical(cues: Amounts) -> Amounts:
    """`A.X` is `X.A`, and a cue of value 0 is absent."""
    return tuple(sorted((name, value) for name, value in cues if value))


def _terms(text: str) -> tuple[_Term, _Term, _Term]:
    """A claim's head, its greater side and its lesser side."""
    head, *comparison = split(text, ":")
    sides = split(comparison[0], "[<>]") if len(comparison) == 1 else []
    if len(sides) != 2 or not all([head, *sides]) or any(side[0].isdigit() for side in sides):
        raise InputError(FORMS)
    greater, lesser = sides if ">" in masked(comparison[0]) else reversed(sides)
    return _term(head), _term(greater), _term(lesser)


def _term(text: str) -> _Term:
    subject, *places = split(text, r"\s+in\s+")
    return _Term(subject, tuple(place.strip('"') for place in places))


def read_effects(top: Keys, written: dict[str, Keys], reader: ClaimReader) -> tuple[Effect, ...]:
    found = [(home, effect) for home, keys in written.items() for effect in _read_effects(keys, home, reader)]
    found += [("design", effect) for effect in _read_effects(top, None, reader)]
    # Results are looked up by name, so the same unnamed claim in two stages takes its stage's name too.
    uses = Counter(effect.name for _, effect in found)
    effects = []
    for home, effect in found:
        is_ambiguous = uses[effect.name] > 1 and effect.name == effect.claims[0].text
        effects.append(replace(effect, name=f"{effect.name} ({home})") if is_ambiguous else effect)
    refuse_repeats((effect.name for effect in effects), "the effect")
    return tuple(effects)


def _read_effects(keys: Keys, home: str | None, reader: ClaimReader) -> Iterator[Effect]:
    """`effects = [claim, ...]`, each an effect of its own, or `effects.NAME = [claim, ...]`."""
    with at("effects" if home is None else f"stage {home!r}"):
        if isinstance(named := keys.get("effects"), dict):
            lists = {name: [each] if isinstance(each, str) else each for name, each in named.items()}
            written = [(free_name(name), texts_of(lists, name)) for name in lists]
        else:
            written = [(tidy(text), [text]) for text in texts_of(keys, "effects")]
        for name, texts in written:
            if not texts:
                raise InputError(f"effect {name!r} has no claims")
            claims = []
            for text in texts:
                with at(f"claim {text!r}"):
                    claims.append(reader.read(text, home))
            refuse_repeats((claim.text for claim in claims), "the claim")
            yield Effect(name, tuple(claims))
