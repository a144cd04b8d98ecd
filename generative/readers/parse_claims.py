"""Reading a design's effects, and finding the trials that each claim is about.

A.C: I > II                     on the test trial A.C, outcome I is chosen more than II
US: A > B                       the outcome US is expected more on A than on B
US: A in paired > A in control  `in` names a group or a stage
US: AB > A + B                  either side may be a sum, a difference or a mean(...)
P(I | A) > P(II | B)            without a head, each term has its own outcome and cues
accuracy in easy > accuracy in hard      on the trials with feedback; accuracy(AB) is on those of one type
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from cuewise.generative.designs.coding import PLAIN, Coding
from cuewise.generative.designs.effects import Accuracy, Claim, Effect, Probability, Sum, Term
from cuewise.generative.designs.notation import (
    Amounts,
    TrialType,
    free_name,
    parse_amounts,
    parse_name,
    quote,
    refuse_repeats,
    refuse_unknown,
    tidy,
    unique,
    write,
)
from cuewise.generative.designs.stages import Stage
from cuewise.generative.errors import InputError, at, unknown
from cuewise.generative.readers import claim_syntax
from cuewise.generative.readers.claim_syntax import FORMS, Phrase, Written
from cuewise.generative.readers.design_keys import Keys, texts_of


class _Match(NamedTuple):
    """A type of trial, and where it is found."""

    group: str
    stage: Stage
    trial: TrialType


@dataclass(frozen=True)
class ClaimReader:
    """Reads claims against the trials of a design."""

    stages: Mapping[str, tuple[Stage, ...]]  # per group
    cues: tuple[str, ...]  # as the trials are written
    outcomes: tuple[str, ...]
    coding: Coding = PLAIN

    def read(self, text: str, home: str | None = None) -> Claim:
        """The claim `text`, written in the stage `home`."""
        text = tidy(text)
        with suppress(InputError):  # a stage may be called "tone + shock", so a sign need not be arithmetic
            return self._claim(text, claim_syntax.parse(text, arithmetic=False), home)
        return self._claim(text, claim_syntax.parse(text), home)

    def _claim(self, text: str, written: Written, home: str | None) -> Claim:
        head = written.head
        phrases = [phrase for _, phrase in written.terms]
        if head is None:
            return _gathered(text, written, [self._whole_term(each, home) for each in phrases])

        # A name may be both a cue and an outcome (I often is), so try the claim both ways.
        readings = [[(head, each) for each in phrases], [(each, head) for each in phrases]]
        readings.sort(key=lambda pairs: -sum(self._is_outcome(outcome) for _, outcome in pairs))
        sound = []
        errors = []
        for pairs in readings:
            try:
                sound.append([self._probability(cues, outcome, home) for cues, outcome in pairs])
            except InputError as error:
                errors.append(error)
        if not sound:
            raise errors[0]
        claim = _gathered(text, written, sound[0])
        if len(sound) > 1:
            raise InputError(f"{head.text} could be the cue or the outcome; rename one of them")
        return claim

    def _is_outcome(self, phrase: Phrase) -> bool:
        return phrase.text.strip('"') in self.outcomes

    def _whole_term(self, term: Phrase, home: str | None) -> Term:
        """`P(OUTCOME | CUES)`, `accuracy` or `accuracy(CUES)`."""
        if term.text == "accuracy":
            return self._accuracy(None, term.places, home)
        if inner := claim_syntax.inside(term.text, "accuracy"):
            cues = claim_syntax.phrase(inner)
            return self._accuracy(self._cues(cues.text), cues.places + term.places, home)
        parts = claim_syntax.split(claim_syntax.inside(term.text, "P") or "", r"\|")
        if len(parts) != 2:
            raise InputError(FORMS)
        outcome, cues = map(claim_syntax.phrase, parts)
        return self._probability(Phrase(cues.text, cues.places + term.places), outcome, home)

    def _probability(self, cues: Phrase, outcome: Phrase, home: str | None) -> Probability:
        name = parse_name(outcome.text)
        if name not in self.outcomes:
            raise unknown("outcome", name, self.outcomes)
        shown = self._cues(cues.text)
        group, stage, trial = self._find(shown, cues.places + outcome.places, home, feedback=False)[0]
        if name not in stage.possible:
            raise InputError(
                f"outcome {name!r} is not possible in stage {stage.name!r} "
                f"(possible: {', '.join(stage.possible)}); set that stage's outcomes"
            )
        return Probability(group, stage.name, self.coding.canonical(trial.cues + stage.context), name)

    def _accuracy(self, shown: Amounts | None, places: tuple[str, ...], home: str | None) -> Accuracy:
        matches = self._find(shown, places, home, feedback=True)
        for _, _, trial in matches:
            for ending in trial.results:
                sizes = [size for _, size in ending.outcomes]
                if not (len(sizes) == 1 and sizes[0] > 0) and (sizes or len(self.outcomes) > 1):
                    raise InputError(
                        f"accuracy needs one right answer on each trial, and {trial} has not; "
                        "name the trials that have, as in accuracy(A), or use test trials"
                    )
        group, stage, trial = matches[0]
        return Accuracy(group, stage.name, None if shown is None else self.coding.canonical(trial.cues + stage.context))

    def _find(self, shown: Amounts | None, places: tuple[str, ...], home: str | None, feedback: bool) -> list[_Match]:
        """The trials with these cues, or with any, in the one stage of one group that is meant."""
        of_kind = [each for each in self._trials() if bool(each.trial.results) == feedback]
        matches = [each for each in of_kind if shown is None or self._shows(each, shown)]
        for place in places:
            self._check_place(place)
            matches = [each for each in matches if place in (each.group, each.stage.name)]
        what = write(shown or ())
        if feedback:
            what = "accuracy" if shown is None else f"accuracy({what})"
        if not matches:
            kind = "training trial" if feedback else "test trial"
            wanted = " in ".join(["any" if shown is None else write(shown), *places])
            valid = unique(write(each.trial.cues) for each in of_kind)
            raise InputError(f"it matches no {kind}{'' if feedback else ' (-> ?)'}: {unknown(kind, wanted, valid)}")
        matches = [each for each in matches if each.stage.name == home] or matches
        groups = unique(each.group for each in matches)
        stages = unique(each.stage.name for each in matches)
        for kind, names in (("groups", groups), ("stages", stages)):
            if len(names) > 1:
                raise InputError(
                    f"{what} is {'measured' if feedback else 'tested'} in several {kind} ({', '.join(names)}); "
                    f"say which, as in {what} in {quote(names[0])}"
                )
        return matches

    def _shows(self, match: _Match, cues: Amounts) -> bool:
        """A claim may leave the context out."""
        canonical = self.coding.canonical
        return canonical(cues) in (canonical(match.trial.cues), canonical(match.trial.cues + match.stage.context))

    def _cues(self, text: str) -> Amounts:
        """The cues that `text` names. Where the trials use shorthand, a claim may too."""
        uses_shorthand = any(each.trial.shorthand for each in self._trials())
        is_one_cue = re.sub(r"\([^()]*\)$", "", text) in self.cues
        amounts = parse_amounts(text, "cue", shorthand=uses_shorthand and not is_one_cue)
        refuse_unknown("cue", dict(amounts), self.cues)
        return amounts

    def _trials(self) -> Iterator[_Match]:
        for group, stages in self.stages.items():
            yield from (_Match(group, stage, trial) for stage in stages for trial in stage.trials)

    def _check_place(self, place: str) -> None:
        stages = unique(stage.name for stages in self.stages.values() for stage in stages)
        if place in stages and place in self.stages:
            raise InputError(f"{place!r} is both a group and a stage; rename one of them")
        if place not in stages and place not in self.stages:
            raise unknown("group or stage", place, [*self.stages, *stages])


def _gathered(text: str, written: Written, terms: Sequence[Term]) -> Claim:
    """The claim that this weighted sum is positive, with what it adds on the left and the rest on the right."""
    weighted = [(weight, term) for (weight, _), term in zip(written.terms, terms, strict=True)]
    net: dict[Term, float] = defaultdict(float)
    for weight, term in weighted:
        net[term] += weight
    left, right = ([(sign * weight, term) for term, weight in net.items() if sign * weight > 1e-12] for sign in (1, -1))
    if not left and not right:
        raise InputError("its two sides are the same")
    if not left or not right:
        raise InputError("its terms all count the same way, so it could only be true, or only false")
    sides = [side[0][1] if len(side) == 1 and side[0][0] == 1 else Sum(tuple(side)) for side in (left, right)]
    lesser = tuple((-weight, term) for weight, term in weighted[written.greater :])
    return Claim(text, sides[0], sides[1], written=(tuple(weighted[: written.greater]), lesser))


def read_effects(top: Keys, written: dict[str, Keys], reader: ClaimReader) -> tuple[Effect, ...]:
    with_homes = [(home, effect) for home, keys in written.items() for effect in _read_effects(keys, home, reader)]
    with_homes += [("design", effect) for effect in _read_effects(top, None, reader)]
    # Results are looked up by name, so the same unnamed claim in two stages takes its stage's name too.
    uses = Counter(effect.name for _, effect in with_homes)
    effects = []
    for home, effect in with_homes:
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
