"""Lists what a program may rely on: public names, their arguments and members, and the flags."""

import inspect
import re
import typing
from functools import cached_property

import pydantic
import typer

import skytile
from skytile.cli import app

_OUR_MODULES = re.compile(r"(skytile\w*|edge|export|scoring|capture|study|flightcards)\b")


def python_surface():
    """By the expression that reaches it, such as `tune().winner`: its parameters, or None for a value."""
    found = {}
    for name in skytile.__all__:
        value = getattr(skytile, name)
        found[name] = _parameters(value)
        if inspect.isclass(value):
            found |= {f"{name} < {base.__name__}": None for base in value.__mro__ if _is_error_base(base)}
            _add_members(value, name, found, ())
        else:
            _add_types(_hints(value).get("return"), f"{name}()", found, ())
    return found


def command_surface(command=None, path="skytile"):
    """By command: its arguments in order, and its flags."""
    command = command or typer.main.get_command(app)
    found = {path: {"arguments": [], "flags": {}}}
    for each in command.params:
        facts = {
            "required": each.required,
            "repeats": each.multiple or each.nargs == -1,
        }
        if each.param_type_name == "argument":
            found[path]["arguments"].append(facts)
        else:
            facts["takes_value"] = not each.is_flag
            found[path]["flags"] |= dict.fromkeys([*each.opts, *each.secondary_opts], facts)
    for name, inner in getattr(command, "commands", {}).items():
        found |= command_surface(inner, f"{path} {name}")
    return found


def _parameters(value):
    if inspect.isclass(value) and issubclass(value, Exception):
        return None
    return [
        [each.name, each.kind.name, each.default is not each.empty]
        for each in inspect.signature(value).parameters.values()
        if each.name != "self"
    ]


def _add_members(kind, path, found, within):
    """Members are followed into the types that they give, which are public only by this path."""
    ours = [base for base in kind.__mro__ if _OUR_MODULES.match(base.__module__)]
    hints = {name: hint for base in ours for name, hint in _hints(base).items() if name in _declared(base)}
    for name in sorted({name for base in ours for name in _declared(base)}):
        member = inspect.getattr_static(kind, name, None)
        if isinstance(member, property | cached_property):
            found[f"{path}.{name}"] = None
            hint = _hints(getattr(member, "fget", None) or member.func).get("return")
            _add_types(hint, f"{path}.{name}", found, (*within, kind))
        elif inspect.isroutine(member):
            found[f"{path}.{name}"] = _parameters(getattr(kind, name))
            _add_types(_hints(getattr(kind, name)).get("return"), f"{path}.{name}()", found, (*within, kind))
        else:
            found[f"{path}.{name}"] = None
            _add_types(hints.get(name), f"{path}.{name}", found, (*within, kind))


def _declared(kind):
    names = {*vars(kind), *inspect.get_annotations(kind)}
    if inspect.isfunction(init := vars(kind).get("__init__")) and init.__code__.co_filename.endswith(".py"):
        assigned = re.findall(r"^\s*(self\.[^=(\n]*) = ", inspect.getsource(init), re.MULTILINE)
        names |= set(re.findall(r"self\.(\w+)", " ".join(assigned)))
    if issubclass(kind, pydantic.BaseModel):
        names -= set(dir(pydantic.BaseModel))
    protocol = {"__call__", "__len__", "__iter__", "__getitem__", "__enter__", "__exit__"}
    return {name for name in names if not name.startswith("_") or name in protocol}


def _add_types(hint, path, found, within):
    public = [getattr(skytile, name) for name in skytile.__all__]
    for inner in typing.get_args(hint):
        _add_types(inner, path, found, within)
    is_class = inspect.isclass(hint) and not typing.get_args(hint)
    if is_class and _OUR_MODULES.match(hint.__module__) and hint not in (*public, *within):
        _add_members(hint, path, found, within)


def _hints(value):
    if inspect.isclass(value) and issubclass(value, pydantic.BaseModel):
        return {name: field.annotation for name, field in value.model_fields.items()}
    if value is skytile.view:  # whose types are loaded late, to keep the onboard path light
        from skytile_scoring.options import ClassMap
        from skytile_viewer.viewer import Viewer

        return typing.get_type_hints(value, localns={"Viewer": Viewer, "ClassMap": ClassMap})
    return typing.get_type_hints(value)


def _is_error_base(kind):
    return issubclass(kind, Exception) and (kind.__module__ == "builtins" or kind.__name__ in skytile.__all__)
