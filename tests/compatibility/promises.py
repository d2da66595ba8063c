"""Cuts what a release did down to what it promises, and checks a later build against that.

A path such as "json.verdict.cause" names a part of what Shell.observe() returns. It passes through
lists, so "json.violations.argument" is the argument of each violation.
"""

# Lists that may come in another order, and lists that may gain items besides.
UNORDERED = {"written"}
GROWING = {"json.violations", "json.differences", "json.findings.probes", "json.known_bugs"}


def select(value, paths, here=""):
    """The parts of `value` that `paths` name."""
    if here in paths:
        return value
    if isinstance(value, list):
        items = [select(item, paths, here) for item in value]
        if here in GROWING:
            return [item for i, item in enumerate(items) if item not in items[:i]]
        return items
    selected = {}
    for key, item in value.items():
        path = _join(here, key)
        if any(wanted == path or wanted.startswith(path + ".") for wanted in paths):
            selected[key] = select(item, paths, path)
    return selected


def broken(promised, found, here=""):
    """A sentence for each part of `promised` that `found` lacks or holds otherwise."""
    if _type_of(promised) != _type_of(found):
        yield f"{here} was of type {_type_of(promised)}, and is of type {_type_of(found)}"
    elif isinstance(promised, dict):
        for key, item in promised.items():
            if key in found:
                yield from broken(item, found[key], _join(here, key))
            else:
                yield f"{_join(here, key)} is gone"
    elif isinstance(promised, list):
        yield from _broken_in_list(promised, found, here)
    elif promised != found:
        yield f"{here} was {promised!r}, and is {found!r}"


def _broken_in_list(promised, found, here):
    if len(promised) != len(found) and here not in GROWING:
        yield f"{here} had {len(promised)} items, and has {len(found)}"
    elif here in UNORDERED | GROWING:
        for item in promised:
            if all(any(broken(item, candidate, here)) for candidate in found):
                yield f"{here} has lost {item}"
    else:
        for item, counterpart in zip(promised, found):
            yield from broken(item, counterpart, here)


def fields_of(value, here=""):
    """Each field inside `value` with its type, such as "call.buffers[].role: string"."""
    fields = {f"{here}: {_type_of(value)}"} if here else set()
    if isinstance(value, dict):
        for key, item in value.items():
            fields |= fields_of(item, _join(here, key))
    elif isinstance(value, list):
        for item in value:
            fields |= fields_of(item, here + "[]")
    return fields


def _join(path, key):
    return f"{path}.{key}" if path else key


def _type_of(value):
    names = {dict: "object", list: "list", str: "string", bool: "boolean", type(None): "null"}
    return names.get(type(value), "number")
