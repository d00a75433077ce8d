"""Which keys of ``fixed`` apply to which fit, and of ``subject`` to which simulated subject."""

from collections.abc import Collection, Iterator

from ppcnet.analysis.data.trials import Subject
from ppcnet.errors import InputError
from ppcnet.parameters import Parameter, Values
from ppcnet.spec import unknown


class Fixing:
    """A key is ``[MODEL.]NAME[.SUBJECT]``, and the most particular one wins.

    A parameter on the scale of a rule's own variable, such as a criterion, means something else to
    each rule. Among several rules, a key that names no model holds it for the optimal rule alone.

    Args:
        subject: Who is fitted; None for a simulated subject.
        measured: What the experiment measured. A key that is null frees it.
        among_rivals: Other rules are fitted beside this one.

    Attributes:
        values: The parameters that are not fitted.
        keys: Every key that could apply to this fit.
        notes: What was fixed or left free without being asked for in so many words.
    """

    def __init__(
        self,
        fixed: dict[str, float | None],
        parameters: list[Parameter],
        model: str,
        among_rivals: bool = False,
        subject: Subject | None = None,
        measured: Values | None = None,
    ) -> None:
        self.parameters, self.subject, self.model = parameters, subject, model
        self.section = section = "fixed" if subject else "subject"
        self.values: Values = {}
        self.keys: set[str] = set()
        self.notes: list[str] = []
        for p in parameters:
            keys = list(self._keys(p, [model, rule_of(model), ""]))
            if p.of_rule and among_rivals and rule_of(model) != "optimal":
                # No noise at all means the same to every rule.
                others = [k for k in self._keys(p, [""]) if not (p.low > 0 and fixed.get(k) == 0)]
                keys = [key for key in keys if key not in others]
                self.notes += [
                    f"fixed.{key} holds the optimal rule alone; fixed.RULE.{key} holds another."
                    for key in others
                    if key in fixed
                ]
            self.keys.update(keys)
            key = next((key for key in keys if key in fixed), None)
            if key is None and measured and p.kind in measured:
                self.values[p.name] = measured[p.kind]
                self.notes.append(
                    f"{p.kind} is as the authors measured it; fixed.{p.kind}=null fits it."
                )
            elif key is not None and (value := fixed[key]) is not None:
                if (admitted := p.admitted(value)) is None:
                    raise InputError(
                        f"{section}.{key} is {value:g}; expected {p.low:g} to {p.high:g}"
                    )
                self.values[p.name] = admitted

    def _keys(self, parameter: Parameter, models: list[str]) -> Iterator[str]:
        subject = self.subject
        for whose in (f"{subject.name}/{subject.group}", subject.name, "") if subject else ("",):
            for model in models:
                for name in parameter.names:
                    yield ".".join(filter(None, [model, name, whose]))


def rule_of(model: str) -> str:
    return model.partition(":")[0]


def require_known_names(
    given: Collection[str], fits: Collection[Fixing], separate: Collection[str] = ()
) -> None:
    """A misspelt parameter or subject would otherwise be left free without a word."""
    names = sorted({name for fit in fits for p in fit.parameters for name in p.names})
    for key in separate:
        if key not in names:
            raise InputError(f"fit.separate: {unknown('parameter', key, names)}")
    for key in set(given) - {key for fit in fits for key in fit.keys}:
        section = next(iter(fits)).section
        raise InputError(f"{section}: {_fault(section, key, fits)}")


def _fault(section: str, key: str, fits: Collection[Fixing]) -> str:
    model, _, rest = key.partition(".")
    if own := [fit for fit in fits if model in (fit.model, rule_of(fit.model))]:
        key, fits = rest, own
    parameters = {name: p for fit in fits for p in fit.parameters for name in p.names}
    name = next((name for name in parameters if f"{key}.".startswith(f"{name}.")), None)
    if name is None and rest in parameters:
        return unknown("model", model, dict.fromkeys(fit.model for fit in fits))
    if name is None:
        return unknown("parameter", key, sorted(parameters))
    subjects = dict.fromkeys(fit.subject.name for fit in fits if fit.subject)
    whose = key[len(name) + 1 :]
    if parameters[name].of_rule and (not whose or whose in subjects):
        example = next(rule_of(f.model) for f in fits if any(name in p.names for p in f.parameters))
        return (
            f"{name} means something else to each rule; name one, as in {section}.{example}.{key}"
        )
    return unknown("subject", whose, subjects)
