"""Prints the public names of the gemmrepro module as JSON, with their bases and parameters."""

import inspect
import json

import gemmrepro


def describe_parameter(parameter):
    gathers = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return {
        "kind": parameter.kind.name,
        "required": parameter.default is parameter.empty and not gathers,
        "default": "" if parameter.default is parameter.empty else repr(parameter.default),
    }


def describe(item):
    is_class = isinstance(item, type)
    is_exception = is_class and issubclass(item, BaseException)
    parameters = {} if is_exception else inspect.signature(item).parameters
    return {
        "bases": [base.__name__ for base in item.__mro__[1:]] if is_class else [],
        "positional": [x.name for x in parameters.values() if x.kind <= x.POSITIONAL_OR_KEYWORD],
        "parameters": {name: describe_parameter(x) for name, x in parameters.items()},
    }


if __name__ == "__main__":
    print(json.dumps({name: describe(getattr(gemmrepro, name)) for name in gemmrepro.__all__}))
